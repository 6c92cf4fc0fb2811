// As accesses.c, for C++.
#define CASE extern "C" __attribute__((noinline))

namespace shop
{
struct Named {
    long id;
    const char *name;
};
struct Priced {
    int cents, tax;
};
class Item : public Named, public Priced
{
  public:
    __attribute__((always_inline)) long stock() const
    {
        return stock_;
    }
    long stock_;
    static long made;
    struct Detail {
        int width, height;
    };
    Detail *detail;
};
template <typename T> struct Box {
    long count;
    T value;
};
// As the nodes of containers keep their values.
template <typename T> struct Storage {
    alignas(T) unsigned char bytes[sizeof(T)];
};
template <typename T> struct Node {
    Node *next;
    Storage<T> storage;
};
// Not storage, though it has the size.
template <typename T> struct Label {
    T *target;
    char text[8];
};
struct Shared {
    long before, uses;
};
struct Right : virtual Shared {
    long right;
};
void take(const Named &);
void take(const Priced &);
// Defined in full only by the unit that has its virtual table.
struct Remote {
    virtual void key_function();
    long far;
};
} // namespace shop

namespace other
{
struct Named {
    long rank, title;
};
} // namespace other

#ifdef SECOND_UNIT
void shop::Remote::key_function()
{
}
void shop::take(const Named &)
{
}
void shop::take(const Priced &)
{
}
shop::Right right; // gives its class a unit that describes it
#else
//= class shop::Item: tax
CASE int inherited(shop::Item *item)
{
    return item->tax;
}

//= class shop::Item: stock_
CASE long method_on_reference(const shop::Item &item)
{
    return item.stock();
}

//= class shop::Item: detail
//= struct shop::Item::Detail: height
CASE int nested_class(shop::Item &&item)
{
    return item.detail->height;
}

//= struct shop::Box<shop::Priced>: value.tax
CASE int instantiated(shop::Box<shop::Priced> *box)
{
    return box->value.tax;
}

//= struct shop::Named: name
//= struct other::Named: title
CASE long same_bare_name(shop::Named *first, other::Named *second)
{
    return (long)first->name + second->title;
}

//= struct shop::Remote: far
CASE long declared_here(shop::Remote *remote)
{
    return remote->far;
}

//= struct shop::Node<shop::Priced>: storage.bytes.tax
CASE int value_in_node(shop::Node<shop::Priced> *node)
{
    return reinterpret_cast<shop::Priced *>(node->storage.bytes)->tax;
}

//= struct shop::Label<shop::Priced>: text[4]
CASE char text_of_same_size(shop::Label<shop::Priced> *label)
{
    return label->text[4];
}

//= struct shop::Right: <vtable>
//= struct shop::Shared: uses
CASE long virtual_base(shop::Right *right)
{
    return right->uses;
}

// The two may share a place in the frame.
//= struct shop::Named: id, name
//= struct shop::Priced: cents
CASE void temporaries(long id, const char *name, const shop::Priced *priced)
{
    shop::take(shop::Named{id * 3, name});
    shop::take(shop::Priced(*priced));
}
#endif
