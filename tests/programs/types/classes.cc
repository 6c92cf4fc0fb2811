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
#endif
