#include "phases.h"

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

enum { COUNT = 100 };

void *operator new(size_t size) { return take(size); }
void operator delete(void *) noexcept {}
void operator delete(void *, size_t) noexcept {}

struct Slot {
    std::mutex guard;
    std::condition_variable ready;
};

struct Inner {
    std::map<long, long> ranks;
};

struct W {
    std::map<long, long> ids, walked;
    std::unordered_map<long, long> hashes;
    std::set<std::string> names;
    std::map<long, std::vector<long>> nested;
    std::vector<long> deep, sorted;
    std::vector<char> from, to;
    std::deque<long> queue;
    std::list<long> list;
    std::shared_ptr<long> shared;
    std::string text;
    Inner inner;
};

std::map<long, long> registry;

template <class C> KEEP long third(C &c, long i) { return c[i]; }
template <class C> KEEP long second(C &c, long i) { return third(c, i) + 1; }
template <class C> KEEP long first(C &c, long i) { return second(c, i ^ 1); }
template <class C> KEEP long sum(C &c)
{
    long total = 0;
    for (long n : c)
        total += n;
    return total;
}

KEEP long walk(W &w)
{
    long total = 0;
    for (auto &entry : w.walked)
        total += entry.second;
    return total;
}

KEEP long lock(Slot &slot)
{
    std::lock_guard<std::mutex> hold(slot.guard);
    return 1;
}

KEEP long notify(Slot &slot)
{
    slot.ready.notify_one();
    return 1;
}

KEEP void run(W &w, Slot &slot, long n)
{
    char buffer[512] = "";
    std::string key = "7";
    std::vector<long> numbers(COUNT * n, 1);
    sink = (long)&numbers; // or the variable is optimised away
    PHASE("W.ids", w.ids.find(n)->second);
    PHASE("W.walked", walk(w));
    PHASE("W.hashes", w.hashes[n]);
    PHASE("W.names", w.names.count(key));
    PHASE("W.nested", w.nested.at(n)[2]);
    PHASE("W.deep", first(w.deep, n));
    PHASE("W.sorted", *std::lower_bound(w.sorted.begin(), w.sorted.end(), n));
    PHASE("W.from", memcpy(buffer, w.from.data(), 300 * n));
    PHASE("W.to", memcpy(w.to.data(), buffer, 300 * n));
    PHASE("W.from", memcmp(buffer, w.from.data(), 30 * n));
    PHASE("W.to", memcmp(w.to.data(), buffer, 30 * n));
    PHASE("W.list", sum(w.list));
    PHASE("W.shared", *w.shared);
    PHASE("W.text", w.text[n]);
    PHASE("Inner.ranks", w.inner.ranks.find(n)->second);
    PHASE("Slot.guard", lock(slot));
    PHASE("Slot.ready", notify(slot));
    PHASE("registry", registry.find(n)->second);
    PHASE("numbers", first(numbers, n));
#ifdef __OPTIMIZE__
    PHASE("W.queue", w.queue[n]);
#endif
}

int main(int count, char **)
{
    static W w;
    for (long i = 0; i < COUNT; i++) {
        w.ids[i] = w.walked[i] = w.hashes[i] = w.inner.ranks[i] = registry[i] = i;
        w.names.insert(std::to_string(i));
        w.nested[i].resize(4);
        w.queue.push_back(i);
        w.list.push_back(i);
    }
    w.deep.resize(COUNT), w.sorted.resize(COUNT, 5), w.from.resize(4096), w.to.resize(4096), w.text.resize(COUNT);
    w.shared = std::make_shared<long>(1);
    run(w, *new Slot, count);
    _Exit(0);
}
