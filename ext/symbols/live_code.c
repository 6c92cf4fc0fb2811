#include "symbols/live_code.h"

void live_code_open(struct live_code *live, const char *recording)
{
    LOCAL_TEXT(path);
    const char *reason;
    text_format(&path, "%s/kcore_dir/kcore", recording);
    live->kcore = image_open_lazily(text_string(&path), &reason);
}

void live_code_free(struct live_code *live)
{
    image_free(live->kcore);
    *live = (struct live_code){0};
}

struct bytes live_code_at(const struct live_code *live, uint64_t ip)
{
    return live->kcore ? image_bytes_at(live->kcore, ip) : (struct bytes){0};
}
