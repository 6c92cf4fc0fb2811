// Analyses that take the definitions of classes from other binaries. See analysis_create_borrower.
#include "dataflow/analysis.h"
#include "dataflow/analysis_state.h"

// Whether `borrower` leaves undefined a C++ symbol that `lender` defines. That keeps out the unrelated programs of a
// recording, which may use a class's name for something else.
static bool links_to(struct binary *borrower, struct binary *lender)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Scn *section = image_section_named(borrower->image, ".dynsym", &header);
    Elf_Data *symbols = section ? elf_getdata(section, NULL) : NULL;
    for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
        const char *name = elf_strptr(borrower->image->elf, header.sh_link, symbol.st_name);
        if (symbol.st_shndx == SHN_UNDEF && name && starts_with(name, "_Z") &&
            symbol_table_named(binary_symbols(lender), name))
            return true;
    }
    return false;
}

struct analysis *analysis_create_borrower(struct analysis *own, struct analysis *const *others, size_t count)
{
    struct analysis *borrower = analysis_create_with(own->debug_info, own->store.source);
    if (!borrower)
        return NULL;
    borrower->is_borrower = true;
    borrower->reads_btf = own->reads_btf;
    for (size_t i = 0; i < count; i++)
        if (others[i] != own && others[i]->binary->debug_image && links_to(own->binary, others[i]->binary))
            (void)vector_push(&borrower->store.lenders, &others[i]->store);
    if (borrower->store.lenders.count && !memory_failed())
        return borrower;
    analysis_free(borrower);
    return NULL;
}
