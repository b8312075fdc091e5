// A rule that counts eight neighbours, given as data in place of a circuit. See rules/totalistic.py.
#define TERMS 3

__device__ __forceinline__ void row_terms(u32 west, u32 cell, u32 east, u32* terms) {
    terms[0] = cell, terms[1] = gate<0x96>(west, cell, east), terms[2] = gate<0xE8>(west, cell, east);
}

__device__ __forceinline__ u32 choose(u32 which, u32 if_set, u32 if_clear) { return gate<0xCA>(which, if_set, if_clear); }

// `rule` is the 18 bits for this generation.
__device__ __forceinline__ void next_rows(
    int rule, const u32* a, const u32* b, const u32* c, const u32* d, u32& upper, u32& lower
) {
    const u32 carry = b[1] & c[1], ones = b[1] ^ c[1];
    const u32 twos = gate<0x96>(b[2], c[2], carry), fours = gate<0xE8>(b[2], c[2], carry);
    const auto everywhere = [&](int bit) { return (u32)((int)((u32)rule << (31 - bit)) >> 31); };
    const auto finish = [&](const u32* outer, u32 cell) {
        const u32 outer_carry = outer[1] & ones, total_ones = outer[1] ^ ones;
        const u32 total_twos = gate<0x96>(outer[2], twos, outer_carry);
        const u32 more_fours = gate<0xE8>(outer[2], twos, outer_carry);
        // The total is of all nine cells, so 0 is a dead cell's and 9 a live one's.
        const auto exactly = [&](int total) {
            if (total % 9 == 0) return everywhere(total ? 17 : 0);
            return choose(cell, everywhere(8 + total), everywhere(total));
        };
        const auto two_from = [&](int total) { return choose(total_ones, exactly(total + 1), exactly(total)); };
        const auto four_from = [&](int total) { return choose(total_twos, two_from(total + 2), two_from(total)); };
        return choose(fours ^ more_fours, four_from(4), choose(fours, two_from(8), four_from(0)));
    };
    upper = finish(a, b[0]), lower = finish(d, c[0]);
}
