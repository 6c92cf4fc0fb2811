// Zoom, search and labels for a graph that flame_graph.c drew. Names reach this only as the text of elements.
'use strict';

// Without the arguments of templates and generics: `a::B<int>::f::<T>` is `a::B::f`, and `<T as U>::f` is `U::f`.
function plainName(name) {
    let plain = name.replaceAll('->', '\u2192'), longer;
    do {
        longer = plain;
        plain = longer.replace(/<[^<>]* as ([^<>]*)>/g, '$1').replace(/(?<=\w)(::)?<(?!impl )[^<>]*>/g, '')
            .replace(/<(?:impl )?(?:[^<>]* for )?([^<>]*)>(?=::)/g, '$1');
    } while (plain !== longer);
    return plain;
}

// The most of a name that fits in `room` characters. A qualified name says most at its end.
function fitName(name, room) {
    if (name.length <= room) return name;
    const plain = plainName(name);
    if (plain.length <= room) return plain;
    const scopes = plain.split('::');
    while (scopes.length > 1 && scopes.join('::').length >= room) scopes.shift();
    const end = scopes.join('::');
    if (end.length < room) return '\u2026' + end;
    if (end.length === room) return end;
    return room < 3 ? '' : end.slice(0, room - 1) + '\u2026';
}

// A page that holds the graph may give `choose`, which is then called for a click on a frame, in place of zooming.
function wireFlameGraph(svg, choose) {
    const LETTER_WIDTH = 6.7, PADDING = 6, FOUND = '#c77dff';
    const OVERLAP = 1e-3; // in percent: less than any frame that is drawn, and more than the rounding of its edges
    const THINNEST = 0.5; // in pixels. Most frames of a large graph are thinner, and would only slow the browser
    const part = name => svg.querySelector('#' + name);
    const flames = [...part('flames').children].map(node => {
        const [title, box, label] = node.children;
        const left = parseFloat(node.getAttribute('x'));
        return {
            node, box, label, left,
            right: left + parseFloat(node.getAttribute('width')),
            y: Number(node.getAttribute('y')),
            height: Number(node.getAttribute('height')),
            name: title.textContent.slice(0, title.textContent.lastIndexOf(' (')),
            shortName: label.textContent,
            colour: box.getAttribute('fill'),
        };
    });
    let shown = {left: 0, right: 100, y: 0};

    function draw() {
        const scale = 100 / (shown.right - shown.left);
        part('flames').setAttribute('display', 'none'); // or measuring would lay out every frame
        const pixelsPerPercent = svg.getBoundingClientRect().width / 100;
        let bottom = 0;
        for (const flame of flames) {
            const left = Math.max(flame.left, shown.left), right = Math.min(flame.right, shown.right);
            const width = (right - left) * scale;
            const isDrawn = right - left > OVERLAP && width * pixelsPerPercent >= THINNEST;
            flame.node.setAttribute('display', isDrawn ? 'inline' : 'none');
            if (!isDrawn) continue;
            flame.node.setAttribute('x', (left - shown.left) * scale + '%');
            flame.node.setAttribute('width', width + '%');
            flame.box.setAttribute('opacity', flame.y < shown.y ? 0.45 : 1);
            const room = Math.floor((width * pixelsPerPercent - PADDING) / LETTER_WIDTH);
            flame.label.textContent = fitName(flame.shortName, room);
            bottom = Math.max(bottom, flame.y + flame.height);
        }
        part('flames').removeAttribute('display');
        if (bottom) svg.setAttribute('height', bottom + PADDING);
    }

    function zoom(flame) {
        shown = flame;
        draw();
    }

    // Marks the frames whose names hold a text, and gives the share of the graph that is in or under them.
    function search(text) {
        let share = 0, end = 0;
        for (const flame of [...flames].sort((a, b) => a.left - b.left)) {
            const isFound = Boolean(text) && flame.name.includes(text);
            flame.box.setAttribute('fill', isFound ? FOUND : flame.colour);
            if (!isFound) continue;
            share += Math.max(0, flame.right - Math.max(end, flame.left));
            end = Math.max(end, flame.right);
        }
        part('search').textContent = text ? `${text}: ${share.toFixed(2)}%` : 'Search';
        return share;
    }

    for (const flame of flames) flame.node.addEventListener('click', () => (choose ?? zoom)(flame));
    part('reset').addEventListener('click', () => zoom(flames[0]));
    part('search').addEventListener('click', () => search(prompt('Functions that contain')));
    addEventListener('resize', draw);
    draw();
    return {flames, zoom, search};
}
