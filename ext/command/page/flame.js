
// The flame graph, with a search box and a line that tells of the frame that was chosen.

function frameDetails(event, flame) {
    const isFunction = annotated(event, flame.name);
    return [
        share(flame.right - flame.left), ' ', nameOf(flame.name, flame.shortName),
        isFunction && [' ', linkTo(event, {part: 'code', symbol: flame.name}, 'Show its code')],
    ];
}

function flameSection(event) {
    const text = event.flame.rows[0]?.svg, parts = [event.flame];
    if (!text) {
        const reason = 'These samples have no call stacks. Record with `dtprof record`, or with `perf record -g`.';
        return {parts, content: absence(event.flame, reason)};
    }
    const svg = picture(text), frame = make('div.flames', svg), details = make('p.chosen');
    const search = make('input', {type: 'search', placeholder: 'Find a function', 'aria-label': 'Find a function'});
    const found = make('span.faint'), reset = make('button', 'Reset zoom');
    let graph;

    function choose(flame) {
        graph.zoom(flame);
        details.replaceChildren(make('span', frameDetails(event, flame)));
    }

    function find() {
        const share = graph.search(search.value);
        found.textContent = search.value && `${percent(share)} of the graph`;
    }

    // Labels are fitted to the width, so this waits until the graph is on the page.
    function start() {
        graph = wireFlameGraph(svg, choose);
        choose(graph.flames[0]);
        reset.addEventListener('click', () => choose(graph.flames[0]));
        search.addEventListener('input', find);
    }

    function reveal({thread, symbol}) {
        const [root, firstThread] = graph.flames;
        const isThread = flame => flame.y === firstThread.y && flame.name === thread?.replaceAll(';', ':');
        choose(graph.flames.find(isThread) ?? root);
        search.value = symbol ?? '';
        find();
    }

    const flaws = page.problems.rows.filter(problem => problem.kind.endsWith(' stacks'));
    const content = [
        note('Callers are above the functions that they call, under the name of their thread. Click a frame to zoom.'),
        flaws.map(flaw => make('p.absence', `${counted(flaw.count, 'sample')} with ${flaw.kind}, in `,
            make('code', flaw.subject), ': ', prose(flaw.advice))),
        make('div.controls', reset, search, found), details, frame,
    ];
    return {parts, content, start, reveal};
}
