
// The page as a whole: its heading, the choice of an event, and going to the place that the address names.

// Each function takes an event's row, and gives {content, parts}. It may add `start`, which is called once the content
// is on the page, and `reveal`, which shows a place.
const SECTIONS = [
    ['summary', 'Summary', summarySection],
    ['timeline', 'Timeline', timelineSection],
    ['flame', 'Flame graph', flameSection],
    ['fields', 'Owners and fields', fieldsSection],
    ['heat', 'Heat maps', heatSection],
    ['code', 'Hot functions', codeSection],
];

let shown = {};

function heading(event) {
    const header = Object.fromEntries(page.header.rows.map(row => [row.key, row.value]));
    const seconds = (header.last_sample_time - header.first_sample_time) / 1e9;
    document.title = `Profile of ${event?.program.rows[0]?.comm ?? header.hostname ?? 'a recording'}`;
    const totals = event && [
        `${counted(event.samples, 'sample')} of `, make('code', event.event),
        isClock(event) && `, ${duration(event.period / 1e9)} of CPU time`,
        seconds > 0 && `, from a recording of ${duration(seconds)}`,
    ];
    const machine = [header.hostname, header.arch, header.cpu_description, header.os_release].filter(Boolean);
    return make('header', make('h1', document.title), make('p', totals), make('p.faint', machine.join(' \u00b7 ')),
        header.command_line && make('p.faint', make('code.command', header.command_line)),
        header.filters && make('p.filters', 'Only the samples with ', make('code', header.filters),
            '. The queries on this page need the same filters.'));
}

function eventChoice(chosen) {
    const events = page.events.rows, leftOut = chosen.event_count - events.length;
    if (events.length === 1) return null;
    const choice = make('select', {'aria-label': 'Event'},
        events.map(event => make('option', `${event.event} (${count(event.samples)})`)),
        leftOut > 0 && make('option', {disabled: ''}, `${count(leftOut)} more: make a page with -e EVENT`));
    choice.selectedIndex = events.indexOf(chosen);
    choice.addEventListener('change', () => location.assign(addressOf(events[choice.selectedIndex], {})));
    return choice;
}

function footer() {
    return make('footer.faint', `Made by dtprof ${page.version}. It holds the lines of source that it shows. `,
        'To run a query from this page: ', make('code.place', 'dtprof -i RECORDING "SELECT \u2026"'));
}

function showEvent(event) {
    const sections = new Map(SECTIONS.map(([name, title, build]) => {
        const section = build(event);
        section.node = make('section', {id: 'part-' + name}, make('h2', title), section.content,
            sqlOf(...section.parts));
        return [name, section];
    }));
    const links = SECTIONS.map(([part, title]) => linkTo(event, {part}, title));
    const nodes = [...sections.values()].map(section => section.node);
    const navigation = make('nav', links, eventChoice(event));
    document.body.replaceChildren(heading(event), navigation, make('main', nodes), footer());
    for (const section of sections.values()) section.start?.();
    shown = {event, sections};
}

function goToAddress() {
    const place = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
    const event = page.events.rows.find(row => row.event === place.event) ?? page.events.rows[0];
    if (event !== shown.event) showEvent(event);
    const section = shown.sections.get(place.part);
    section?.node.scrollIntoView();
    section?.reveal?.(place);
}

addEventListener('DOMContentLoaded', () => {
    page = JSON.parse(document.getElementById('data').textContent);
    if (!page.events.rows.length) {
        const reason = absence(page.events, 'The recording has no samples, or the filters leave none.');
        document.body.replaceChildren(heading(), make('main', make('section', reason, problemList())), footer());
        return;
    }
    addEventListener('hashchange', goToAddress);
    // A link to the present address changes nothing, but should still lead there.
    addEventListener('click', click => click.target.closest('a')?.hash === location.hash && goToAddress());
    goToAddress();
});
