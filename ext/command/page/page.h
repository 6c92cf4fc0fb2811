// `dtprof html`: one page that needs no other file.
//
// The page is fixed text, which the build puts together from page.html, page.css and the scripts. After it comes one
// element of JSON with the results of the queries in parts.sql, from which the scripts make everything that is seen.
// So nothing from a recording is ever parsed as HTML, and the page's policy can allow just its own script and style.
#pragma once

#include "command/request.h"

void write_page(const struct request *request);
