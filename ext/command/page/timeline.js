
// The timeline: a lane of bars for each thread, all on one scale, under the hottest function of each window.

function placeInTime(node, {start, length}, span) {
    const left = Math.max(start, 0), right = Math.min(start + length, span);
    node.style.left = 100 * left / span + '%';
    node.style.width = 100 * (right - left) / span + '%';
    return node;
}

function lanesOf(bins) {
    const lanes = new Map();
    for (const bin of bins) {
        if (!lanes.has(bin.lane)) lanes.set(bin.lane, {...bin, bins: [], total: 0});
        lanes.get(bin.lane).bins.push(bin);
        lanes.get(bin.lane).total += bin.period;
    }
    return [...lanes.values()];
}

function laneLabel(event, lane) {
    if (lane.is_rest) return make('span.faint', 'all other threads');
    const name = make('code', lane.comm ?? '[unknown]');
    const detail = lane.tid ?? counted(lane.namesakes, 'thread');
    const hasFlames = event.flame.rows[0]?.svg;
    const label = hasFlames ? linkTo(event, {part: 'flame', thread: name.textContent}, name) : name;
    return [label, ' ', make('span.faint', detail)];
}

function laneBars(event, lane, span, highest) {
    return lane.bins.map(bin => {
        const busy = isClock(event) ? `, ${(bin.period / 1e9 / bin.length).toFixed(2)} CPUs` : '';
        const bar = make('i', {title: `${counted(bin.samples, 'sample')} in ${duration(bin.length)}${busy}`});
        bar.style.height = 100 * bin.period / highest + '%';
        return placeInTime(bar, bin, span);
    });
}

// Windows in a row that have one hottest function are joined.
function phasesOf(windows) {
    const phases = [];
    for (const {time_window: times, ...window} of windows) {
        const last = phases.at(-1), [from, to] = times.split(',');
        if (last && last.symbol === window.symbol && last.dso === window.dso && last.to === from)
            Object.assign(last, {to, length: last.length + window.length});
        else
            phases.push({...window, from, to});
    }
    return phases.filter(phase => phase.symbol || phase.dso);
}

function phaseBoxes(event, span) {
    return phasesOf(event.windows.rows).map(phase => {
        const name = phase.symbol ?? phase.dso;
        const box = annotated(event, phase.symbol, phase.dso)
            ? linkTo(event, {part: 'code', symbol: phase.symbol, dso: phase.dso})
            : make('span');
        box.title = `${name}\nLook closer with --time ${phase.from},${phase.to}`;
        box.dataset.name = shortName(name);
        return placeInTime(box, phase, span);
    });
}

function fitPhaseNames(boxes) {
    const LETTER_WIDTH = 6.7, PADDING = 6;
    for (const box of boxes)
        box.textContent = fitName(box.dataset.name, Math.floor((box.clientWidth - PADDING) / LETTER_WIDTH));
}

// The windows' names, such as +1.5,+2, are seconds since the first sample, even if a filter left out the start.
function timeAxis(windows, span) {
    const step = Math.ceil(windows.length / 5);
    const ticks = windows.filter(
        (window, index) => index % step === 0 && window.start >= 0 && window.start < 0.85 * span);
    return ticks.map(window => placeInTime(make('span', duration(parseFloat(window.time_window))), window, span));
}

function timelineSection(event) {
    const bins = event.timeline.rows, parts = [event.timeline, event.windows];
    if (!bins.length)
        return {parts, content: absence(event.timeline, 'The samples have no times. Record with `perf record -T`.')};
    const span = bins.reduce((end, bin) => Math.max(end, bin.start + bin.length), 0);
    const highest = bins.reduce((most, bin) => Math.max(most, bin.period), 1);
    const phases = make('div.track.phases', phaseBoxes(event, span));
    new ResizeObserver(() => fitPhaseNames(phases.children)).observe(phases);
    const lanes = lanesOf(bins).map(lane => [
        make('div.label', laneLabel(event, lane)),
        share(100 * lane.total / event.period),
        make('div.track.bars', laneBars(event, lane, span, highest)),
    ]);
    const fullBar = isClock(event)
        ? `${(highest / 1e9 / bins[0].length).toFixed(1)} busy CPUs` : `${count(highest)} events`;
    const content = [
        note(`Each bar is ${duration(bins[0].length)}, and a full one is ${fullBar}.`),
        make('div.timeline', make('div.label.faint', 'hottest function'), make('span'), phases, lanes,
            make('div.track.axis', timeAxis(event.windows.rows, span))),
    ];
    return {parts, content};
}
