
// Links between the parts. A place is a part and something in it, such as #part=heat&type=struct+node&field=next, so
// that the Back button works, and a link can be passed on. What the page does not hold is plain text.

function addressOf(event, place) {
    const given = Object.entries({event: event.event, ...place}).filter(([, value]) => value !== undefined);
    return '#' + new URLSearchParams(given);
}

function linkTo(event, place, ...content) {
    return make('a', {href: addressOf(event, place)}, content);
}

// The row of the annotated functions. Without a dso, any function of that name will do.
function annotated(event, symbol, dso) {
    return event.functions.rows.find(row => row.symbol === symbol && (dso === undefined || row.dso === dso));
}

// `start` tells apart the functions of one name.
function functionLink(event, {symbol, dso, start, symbol_offset: offset}) {
    const content = [nameOf(symbol ?? '[unknown]'), offset !== undefined && make('code', hexOffset(offset))];
    const hot = annotated(event, symbol, dso);
    const isListed = hot && (!start || start === hot.start);
    return isListed ? linkTo(event, {part: 'code', symbol, dso, offset}, content) : content;
}

function fieldLink(event, {type, field, type_reason: reason}) {
    if (!type) return make('span.faint', `no type (${reason})`);
    if (event.globals.rows.some(row => row.type === type && row.global_name === field))
        return [nameOf(field), make('span.faint', ' a global ', nameOf(type))];
    const hasMap = event.types.rows.some(row => row.type === type);
    const typeName = make('span.type', nameOf(type, shortName(type).replace(/^(struct|class|union) /, '')));
    const content = [typeName, field && nameOf(field, field.startsWith('[') ? field : '.' + field)];
    return hasMap ? linkTo(event, {part: 'heat', type, field}, content) : content;
}

function ownerName({owner, owner_function: holder}) {
    return [nameOf(owner), holder && make('span.faint', ' in ', nameOf(holder))];
}

function ownerLink(event, row) {
    return linkTo(event, {part: 'fields', owner: row.owner, holder: row.owner_function}, ownerName(row));
}
