
// Owners and fields.

function reasonsNote(lead, part) {
    const reasons = part.rows.filter(row => row.percent >= 0.05).map(
        row => `${row.reason} ${percent(row.percent)}${row.advice ? ` (${row.advice})` : ''}`);
    return reasons.length > 0 && note(`${lead}: ${reasons.join(', ')}.`);
}

// An owner, and below it the fields through which its memory is accessed.
function ownerCell(event, owner) {
    const fields = owner.fields.rows.filter((row, index) => index === 0 || row.percent >= 5);
    const lines = fields.map(
        row => make('div.reached', make('span.faint', percent(row.percent)), make('span', fieldLink(event, row))));
    return [make('strong', ownerName(owner)), lines];
}

function ownerTable(event) {
    const columns = [shareColumn, samplesColumn, ['owner, and what is accessed', 'name', row => ownerCell(event, row)]];
    return table(columns, event.owners.rows);
}

function fieldTable(event) {
    const columns = [shareColumn, samplesColumn, ['type and field', 'name', row => fieldLink(event, row)],
        ['offset', 'number.minor', row => row.type_offset]];
    return table(columns, event.fields.rows);
}

function fieldsSection(event) {
    const owners = event.owners.rows.length ? ownerTable(event) : absence(event.owners, 'No sample has an owner.');
    const fields = event.fields.rows.length ? fieldTable(event) : absence(event.fields, 'No sample has a type.');

    function reveal({owner, holder}) {
        const index = event.owners.rows.findIndex(row => row.owner === owner && row.owner_function === holder);
        if (index >= 0) pointAt(owners.tBodies[0].rows[index]);
    }

    const content = make('div.cards',
        make('div.card', make('h3', 'Owners'),
            note('The program\u2019s own member or variable that holds the memory.'),
            owners, reasonsNote('Without an owner', event.ownerless)),
        make('div.card', make('h3', 'Fields'), note('The member that the instruction reads or writes.'),
            fields, reasonsNote('Without a type', event.untyped)));
    const parts = [event.owners, event.owners.rows[0]?.fields, event.ownerless, event.fields, event.untyped];
    return {parts, content, reveal};
}
