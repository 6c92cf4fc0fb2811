
// Making elements. Strings become text nodes, so no name is ever read as markup.

// The results of the queries; see parts.h.
let page;

// make('td.number', {title: 'x'}, 'text', child): the attributes are optional, and empty children are skipped.
function make(tagAndClasses, ...children) {
    const [tag, ...classes] = tagAndClasses.split('.');
    const node = document.createElement(tag);
    node.classList.add(...classes);
    const attributes = children[0]?.constructor === Object ? children.shift() : {};
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.append(...children.flat(Infinity).filter(child => child || child === 0));
    return node;
}

const count = number => number.toLocaleString('en-US');
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? '' : 's'}`;
const percent = share => (share < 0.05 ? '<0.1' : share.toFixed(1)) + '%';
const hexOffset = offset => '+0x' + offset.toString(16);
const fileName = path => path.slice(path.lastIndexOf('/') + 1);
const isClock = event => ['cpu-clock', 'task-clock'].includes(event.name);

function duration(seconds) {
    if (seconds >= 1 || !seconds) return Number(seconds.toFixed(3)) + ' s';
    if (seconds >= 1e-3) return Number((seconds * 1e3).toPrecision(3)) + ' ms';
    return Number((seconds * 1e6).toPrecision(3)) + ' \u00b5s';
}

function shortName(name) {
    return Object.hasOwn(page.short_names, name) ? page.short_names[name] : name;
}

// A name from the program, which may break after `::`, `.` or `<`. The whole of a shortened one is its tooltip.
function nameOf(name, shown = shortName(name)) {
    const LONGEST = 160;
    const text = shown.length > LONGEST ? '\u2026' + shown.slice(-LONGEST) : shown;
    const pieces = text.split(/(?<=::|[.<](?![.>]))/).flatMap(piece => [piece, make('wbr')]);
    return make('code', text === name ? {} : {title: name}, pieces);
}

// A percentage on a bar.
function share(value = 0) {
    const node = make('span.share', percent(value));
    node.style.setProperty('--share', value + '%');
    return node;
}

// A sentence from dtprof, in which `this` is code.
function prose(text) {
    return text.split('`').map((piece, index) => (index % 2 ? make('code', piece) : piece));
}

function note(text) {
    return make('p.note', prose(text));
}

// Why a part has nothing to show.
function absence(part, reason) {
    return make('p.absence', prose(part.error ?? reason));
}

// Each column is [heading, class, function from a row to its content].
function table(columns, rows) {
    const heading = make('tr', columns.map(([title, kind]) => make('th.' + kind, title)));
    const body = rows.map(row => make('tr', columns.map(([, kind, content]) => make('td.' + kind, content(row)))));
    return make('table', make('thead', heading), make('tbody', body));
}

const shareColumn = ['share', 'number', row => share(row.percent)];
const samplesColumn = ['samples', 'number.minor', row => count(row.samples)];

function sqlOf(...parts) {
    const statements = parts.filter(Boolean).map(part => part.sql.replace(/;?\s*$/, ';'));
    return make('details.sql', make('summary', 'SQL'), make('pre', statements.join('\n\n')));
}

// A picture that flame_graph or layout_svg drew.
function picture(text) {
    const svg = new DOMParser().parseFromString(text, 'image/svg+xml').documentElement;
    svg.querySelector('script')?.remove();
    return document.adoptNode(svg);
}

// Scrolls to a node, and marks it until the next is pointed at.
function pointAt(node, block = 'center') {
    for (const marked of document.querySelectorAll('.pointed')) marked.classList.remove('pointed');
    node.classList.add('pointed');
    node.scrollIntoView({block});
}
