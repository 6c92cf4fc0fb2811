
// The sections of `dtprof summary`, and the problems.

function summaryName(event, row) {
    if (row.owner) return ownerLink(event, row);
    if (row.type) return fieldLink(event, row);
    return [functionLink(event, row), row.dso && make('span.faint', ' ' + row.dso)];
}

function summaryCard(event, {title, if_none: ifNone, part}) {
    const columns = [shareColumn, ['', 'name', row => summaryName(event, row)]];
    return make('div.card', make('h3', title), part.rows.length ? table(columns, part.rows) : absence(part, ifNone));
}

function problemList() {
    const items = page.problems.rows.map(row => {
        const subject = [row.subject, row.others > 0 && `and ${count(row.others)} more`].filter(Boolean).join(' ');
        return make('li', make('strong', row.kind), row.count > 0 && ` (${count(row.count)})`,
            subject && [': ', make('code', subject)], row.advice && make('div.faint', prose(row.advice)));
    });
    if (!items.length) return null;
    return make('div.problems', make('h3', 'What makes this incomplete or inexact'), make('ul', items));
}

function summarySection(event) {
    const sections = page.summaries[event.event];
    return {
        content: [make('div.cards', sections.map(section => summaryCard(event, section))), problemList()],
        parts: [...sections.map(section => section.part), page.problems],
    };
}
