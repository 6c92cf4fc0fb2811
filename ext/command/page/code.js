
// The hottest functions, instruction by instruction.

function sourceLine({source_file: file, source_line: line, source_text: text}) {
    if (!file) return null;
    return [make('span.faint.place', {title: file}, `${fileName(file)}:${line ?? 0}`), ' ', make('code.source', text)];
}

// A branch's target is its last operand. One in the same function is shown as its offset.
function operandsOf(event, hot, {operands = '', target}) {
    if (!target) return operands;
    const others = operands.startsWith('*') ? '*' : operands.slice(0, operands.lastIndexOf(',') + 1);
    if (target.startsWith(hot.symbol + '+0x')) return others + target.slice(hot.symbol.length);
    return [others, functionLink(event, {symbol: target})];
}

function instructionRow(event, hot, row) {
    const heat = Math.max(row.percent, row.blamed_percent);
    const text = make('code', (row.mnemonic ?? '?').padEnd(6) + ' ', operandsOf(event, hot, row));
    return make(heat >= 5 ? 'tr.hot' : 'tr', {'data-offset': row.symbol_offset},
        make('td.number', row.blamed_percent > 0 && share(row.blamed_percent)),
        make('td.number.minor', row.percent > 0 && percent(row.percent)),
        make('td.number.faint', make('code', hexOffset(row.symbol_offset))),
        make('td', make('div.instruction', text, row.type && make('span', fieldLink(event, row)))));
}

function lineAcross(kind, content) {
    return make('tr.' + kind, make('td'), make('td.minor'), make('td', {colspan: 2}, content));
}

function listing(event, hot) {
    const rows = [];
    const skip = number => rows.push(lineAcross('skipped', `\u22ef ${counted(number, 'colder instruction')}`));
    let last = {position: 0};
    for (const row of hot.code.rows) {
        const skipped = row.position - last.position - 1;
        if (skipped) skip(skipped);
        const isNewLine = skipped || row.source_file !== last.source_file || row.source_line !== last.source_line;
        if (row.source_file && isNewLine) rows.push(lineAcross('line', sourceLine(row)));
        rows.push(instructionRow(event, hot, row));
        last = row;
    }
    if (last.position < last.instructions) skip(last.instructions - last.position);
    const heading = make('tr', make('th.number', 'caused'), make('th.number.minor', 'landed'),
        make('th.number', 'offset'), make('th', 'instruction, and what it accesses'));
    return make('div.listing', make('table', make('thead', heading), make('tbody', rows)));
}

function hotFunction(event, hot) {
    const reason = 'Its code cannot be read: the binary was not found, or dtprof does not decode this architecture.';
    const hasFlames = event.flame.rows[0]?.svg;
    return make('details.item',
        make('summary', share(hot.percent), ' ', nameOf(hot.symbol), make('span.faint', ` ${hot.dso}`)),
        make('p', counted(hot.samples, 'sample'), '. ',
            hot.copies > 1 && `Of ${hot.copies} functions of this name, this one has ${percent(hot.copy_percent)}. `,
            hasFlames && linkTo(event, {part: 'flame', symbol: hot.symbol}, 'Find its callers in the flame graph')),
        hot.code.rows.length ? listing(event, hot) : absence(hot.code, reason), sqlOf(hot.code));
}

// The page's own scroll is left alone.
function scrollToHottest(node) {
    const frame = node.querySelector('.listing'), rows = [...node.querySelectorAll('tr.hot')];
    const heatOf = row => parseFloat(row.querySelector('.share')?.textContent) || 0;
    const [hottest] = rows.sort((a, b) => heatOf(b) - heatOf(a));
    if (hottest) frame.scrollTop = hottest.offsetTop - frame.clientHeight / 2;
}

function codeSection(event) {
    const functions = event.functions.rows, parts = [event.functions];
    if (!functions.length)
        return {parts, content: absence(event.functions, 'No sample is in a known function. The summary says why.')};
    const nodes = functions.map(hot => hotFunction(event, hot));
    for (const node of nodes)
        node.addEventListener('toggle', () => node.querySelector('tr.pointed') || scrollToHottest(node), {once: true});
    nodes[0].open = true;

    function reveal({symbol, dso, offset}) {
        const node = nodes[functions.indexOf(annotated(event, symbol, dso))];
        if (!node) return;
        node.open = true;
        const row = [...node.querySelectorAll('[data-offset]')].find(row => row.dataset.offset === offset);
        if (row) pointAt(row);
        else pointAt(node, 'start');
    }

    const introduction = note('Shares are of the function. A sample often lands after the instruction that caused ' +
        'it, and fields are charged by the cause.');
    return {parts, reveal, content: [introduction, nodes]};
}
