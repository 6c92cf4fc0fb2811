
// The hottest types by cache line. Choosing a member lists the instructions that access it.

function accessTable(event, accesses) {
    const columns = [shareColumn, samplesColumn, ['where', 'name', row => functionLink(event, row)],
        ['instruction', 'name', row => make('code', `${row.mnemonic ?? ''} ${row.operands ?? ''}`)],
        ['source', 'name.minor', sourceLine]];
    return table(columns, accesses);
}

function adviceNote(type) {
    const [advice] = type.advice.rows;
    if (!advice) return null;
    return make('p', `${counted(advice.type_size, 'byte')}. Layout: ${advice.summary}.`,
        advice.member_order && [' The advised order is ', make('code', advice.member_order), '.']);
}

function heatMap(event, type) {
    const svg = picture(type.svg);
    const members = [...svg.querySelectorAll('[data-field]')], panel = make('div.accesses');
    const accessesOf = field => type.accesses.rows.filter(row => row.field === field);

    // Gives the member's row in the picture.
    function choose(field) {
        const accesses = accessesOf(field);
        for (const member of members) member.classList.toggle('chosen', member.dataset.field === field);
        panel.replaceChildren(accesses.length
            ? make('div', make('h4', 'Instructions that access ', nameOf(field)), accessTable(event, accesses))
            : absence(type.accesses, 'No instruction that accesses it is known.'));
        return members.findLast(member => member.dataset.field === field && member.querySelector('text'));
    }

    for (const member of members.filter(member => accessesOf(member.dataset.field).length)) {
        member.classList.add('sampled');
        member.setAttribute('tabindex', 0);
        member.addEventListener('click', () => choose(member.dataset.field));
        member.addEventListener('keydown', key => key.key === 'Enter' && choose(member.dataset.field));
    }
    // With too few samples there is no map to click in.
    const fields = members.length ? [] : [...new Set(type.accesses.rows.map(row => row.field))];
    const buttons = fields.map(field => make('button', {value: field}, nameOf(field)));
    for (const button of buttons) button.addEventListener('click', () => choose(button.value));
    choose(type.accesses.rows[0]?.field);
    const node = make('details.item', make('summary', share(type.percent), ' ', nameOf(type.type)),
        adviceNote(type), make('div.heat', svg), make('div.controls', buttons), panel,
        sqlOf(type.accesses, type.advice));
    return {node, choose, type: type.type};
}

function heatSection(event) {
    const maps = event.types.rows.map(type => heatMap(event, type)), parts = [event.types];
    if (!maps.length) {
        const reason = 'No sample is on a member of a struct or a class. The part above says why.';
        return {parts, content: absence(event.types, reason)};
    }
    for (const map of maps.slice(0, 2)) map.node.open = true;

    function reveal({type, field}) {
        const map = maps.find(map => map.type === type);
        if (!map) return;
        map.node.open = true;
        const row = field && map.choose(field);
        pointAt(map.node, 'start');
        row?.scrollIntoView({block: 'nearest'});
    }

    const introduction = note('Blue is for loads and red for stores. Click a member for its instructions.');
    return {parts, reveal, content: [introduction, maps.map(map => map.node)]};
}
