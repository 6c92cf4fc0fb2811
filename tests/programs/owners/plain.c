// Needs generic=link.
#include "phases.h"

#include <pthread.h>
#include <string.h>

struct link {
    struct link *next;
};
struct session {
    char user[64];
    pthread_mutex_t lock;
    char token[64];
};
struct pair {
    long first, second[500];
};
struct server {
    struct link idle, busy;
    unsigned *scores;
    char *banner;
};

long *table;

KEEP long length(struct link *head)
{
    long count = 0;
    for (struct link *at = head->next; at; at = at->next)
        count++;
    return count;
}

KEEP long through_tail_call(__attribute__((unused)) struct link *ignored, struct link *head)
{
    return length(head);
}
KEEP long user_length(struct session *session)
{
    return strlen(session->user) + 1;
}
KEEP long matches(struct session *session, const char *given)
{
    return !strcmp(given, session->token);
}
KEEP long locked(struct session *session)
{
    return pthread_mutex_lock(&session->lock) + 1;
}
KEEP long cleared(struct pair *pair, size_t size)
{
    return memset(pair, 0, size) != NULL;
}
KEEP long cleared_from(struct session *session, size_t size)
{
    return memset(&session->lock, 0, size) != NULL;
}
KEEP char *banner_of(struct server *server)
{
    return server->banner;
}
KEEP long either(struct server *server, int which)
{
    return length(which ? &server->idle : &server->busy) + 1;
}

KEEP void run(struct server *server, struct session *session, struct pair *pair, int n, const char *text)
{
    long *scratch = take(64);
    PHASE("server.idle", length(&server->idle));
    PHASE("server.busy", through_tail_call(&server->idle, &server->busy));
    PHASE("server.scores", server->scores[n]);
    PHASE("server.banner", strlen(banner_of(server)));
    PHASE("session.user", user_length(session));
    PHASE("session.token", matches(session, text));
    PHASE("session.lock", locked(session));
    PHASE("pair", cleared(pair, n * sizeof *pair));
    PHASE("session", cleared_from(session, n * 100));
    PHASE("table", table[n]);
    PHASE("scratch", scratch[n]);
    PHASE("several owners", either(server, n));
}

int main(int count, char **arguments)
{
    struct server server = {{take(8)}, {take(8)}, take(64), take(64)};
    table = take(64);
    run(&server, take(sizeof(struct session)), take(sizeof(struct pair)), count, arguments[0]);
}
