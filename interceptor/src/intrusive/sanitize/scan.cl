/* The kernel that runs before and after an inspected launch, over up to eight operands at once.
 *
 * `origin` is the program's memory, `before` a copy of it, and `shadow` a copy between two guard zones, on which
 * the launch runs. Behind that may lie a second shadow, with zeroes in place of poison, on which it runs again. */

#define NONE 0xffffffffu

#ifdef ONE_WORK_ITEM
#undef atomic_min
#undef atomic_sub
#define atomic_min(place, value) (*(place) = (value))
#define atomic_sub(place, value) (*(place) -= (value))
#endif

/* The words of an operand's result, as `scan.rs` reads them. All start as NONE. The first are minima, so a last
 * byte is kept as its complement, and the counts go down. */
enum {
    CHANGED_FIRST, CHANGED_LAST, POISON_GIVEN, POISON_FIRST, POISON_LAST, GUARD_FIRST, GUARD_LAST,
    INFINITY_MADE, NAN_MADE, INFINITY_GIVEN, NAN_GIVEN, MOVED, ODD_NAN, SPLIT_WORD, POISON_WRITTEN, MINIMA,
    LIKE_FLOATS = MINIMA, UNLIKE_FLOATS, NON_FINITE_BEFORE, NON_FINITE_AFTER, OWNER, RESULT_WORDS
};

enum { IS_IMAGE = 1, IS_COPIED = 2, GUESSES_FLOATS = 4, HAS_PADDING = 8, HAS_WHOLE_WORDS = 16 };

typedef struct {
    /* As `scan.rs` lays them out. `size` and the unwritten range are in bytes, and other offsets in words. */
    uint first_group, start, size, lead, padded, second, guard, flags, unwritten_start, unwritten_end;
    uint period, singles, doubles, low_halves, high_halves;
    /* The words of the shadow that this work-group takes. */
    uint from, to;
} Layout;

#define FOR_EACH_WORD(i, first, limit) \
    for (uint i = max(it.from, (uint)(first)) + get_local_id(0), end = min(it.to, (uint)(limit)); i < end; \
         i += get_local_size(0))

/* The bits of a word that lie within `size` bytes. */
uint inside(uint word, uint size) {
    return word < size / 4 ? NONE : word == size / 4 ? (1u << size % 4 * 8) - 1 : 0;
}

uint first_byte(uint bits) { return (31 - clz(bits & (0 - bits))) / 8; }
uint last_byte(uint bits) { return (31 - clz(bits)) / 8; }

/* The top bit of each byte that is not zero. */
uint nonzero_bytes(uint bits) { return (((bits & 0x7f7f7f7fu) + 0x7f7f7f7fu) | bits) & 0x80808080u; }

#define IS_POISON(word, byte) ((word) == POISON && (byte) >= it.unwritten_start && (byte) < it.unwritten_end)

/* On a processor a work-group is one work-item, and vectors make it several times as fast. So a loop over words can
 * begin with TRY_BLOCK: if `block` has dealt with the next sixteen, it goes on behind them. */
#ifdef IN_BLOCKS
#define TRY_BLOCK(i, limit, block) \
    if (i % 16 == 0 && i + 16 <= min(end, (uint)(limit)) && (block)) { i += 15; continue; }

/* Where each word of the block at this word starts. */
#define BYTES_OF_BLOCK(at) (4 * ((at) + (uint16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)))

bool is_zero(int16 bits) {
    int8 eight = bits.lo | bits.hi;
    int4 four = eight.lo | eight.hi;
    return !(four.x | four.y | four.z | four.w);
}

bool copy_block(Layout it, uint i, global const uint *origin, global uint *before, global uint *shadow) {
    uint at = i - it.lead;
    uint16 words = vload16(0, origin + at);
    vstore16(words, 0, before + at);
    vstore16(words, 0, shadow + i);
    if (it.second) vstore16(words & ~as_uint16(IS_POISON(words, BYTES_OF_BLOCK(at))), 0, shadow + it.second + i);
    return true;
}

/* Whether a block is unchanged in both runs, has no word with all the bits of `high` or `low`, and is all poison or
 * has none. Then only its poison needs noting, and that is done. */
bool skim_block(Layout it, uint i, global const uint *before, global const uint *shadow, uint high, uint low,
                uint *found) {
    uint at = i - it.lead;
    uint16 was = vload16(0, before + at);
    int16 is_poison = IS_POISON(was, BYTES_OF_BLOCK(at));
    int16 is_notable = vload16(0, shadow + i) != was || (was & high) == high || (was & low) == low;
    if (it.second) is_notable |= vload16(0, shadow + it.second + i) != (was & ~as_uint16(is_poison));
    if (!is_zero(is_notable | (is_poison != is_poison.s0))) return false;
    if (is_poison.s0) {
        found[POISON_GIVEN] = 0;
        found[POISON_FIRST] = min(found[POISON_FIRST], 4 * at);
        found[POISON_LAST] = ~(4 * at + 63);
    }
    return true;
}
#else
#define TRY_BLOCK(i, limit, block)
#endif

#define PUT(i, word, in_second) { \
    shadow[i] = word; \
    if (it.second) shadow[it.second + i] = in_second; \
}

void copy_in(Layout it, global const uint *origin, global uint *before, global uint *shadow) {
    uint whole = it.lead + it.size / 4;
    FOR_EACH_WORD(i, 0, it.lead) PUT(i, it.guard, it.guard)
    FOR_EACH_WORD(i, it.lead, whole) {
        TRY_BLOCK(i, whole, copy_block(it, i, origin, before, shadow))
        uint at = i - it.lead, word = before[at] = origin[at];
        PUT(i, word, IS_POISON(word, 4 * at) ? 0 : word)
    }
    FOR_EACH_WORD(i, whole, whole + 1) {
        uint at = i - it.lead, word = it.guard & ~inside(at, it.size);
        for (uint byte = 0; byte < it.size % 4; byte++)
            word |= (uint)((global const uchar *)origin)[4 * at + byte] << 8 * byte;
        if (it.size % 4) before[at] = word;
        PUT(i, word, word)
    }
    FOR_EACH_WORD(i, whole + 1, it.padded) PUT(i, it.guard, it.guard)
}

#define CHECK_GUARD(i) { \
    TRY_BLOCK(i, end, is_zero(vload16(0, shadow + i) != it.guard)) \
    uint trespass = shadow[i] ^ it.guard; \
    if (trespass && (trespass &= ~inside(i - it.lead, it.size))) { \
        found[GUARD_FIRST] = min(found[GUARD_FIRST], 4 * i + first_byte(trespass)); \
        found[GUARD_LAST] = ~(4 * i + last_byte(trespass)); \
    } \
}

/* Notes a number that is not finite. `magnitude` is its bits without the sign. */
#define CLASSIFY(magnitude, infinity, first_infinity, first_nan, byte) \
    if ((magnitude) == (infinity)) first_infinity = min(first_infinity, byte); \
    else if ((magnitude) > (infinity)) first_nan = min(first_nan, byte);

#define CLASSIFY_BOTH(was, is, has_changed, infinity, byte) { \
    CLASSIFY(was, infinity, found[INFINITY_GIVEN], found[NAN_GIVEN], byte) \
    if (has_changed) { CLASSIFY(is, infinity, found[INFINITY_MADE], found[NAN_MADE], byte) } \
    non_finite_before += (was) >= (infinity), non_finite_after += (is) >= (infinity); \
}

/* The word, if it is an infinity or one of the few NaNs that hardware makes, or the top of such a double; else 0. */
uint if_special(uint word) {
    return (word & 0x7fbfffffu) == 0x7f800000u || (word & 0x7ff7ffffu) == 0x7ff00000u || word == 0x7fffffffu ? word : 0;
}

/* Compares the shadow with the copy from before, and hands the bytes that differ on to the program. Bytes that the
 * launch has left alone are not written, since another command may be using them. */
void scan(Layout it, global uint *origin, global const uint *before, global const uint *shadow,
          volatile global uint *results) {
    uint found[MINIMA], like_floats = 0, unlike_floats = 0, last_changed = 0, last_change = 0;
    uint non_finite_before = 0, non_finite_after = 0;
    for (uint i = 0; i < MINIMA; i++) found[i] = NONE;
    if (!(it.flags & IS_IMAGE)) {
        FOR_EACH_WORD(i, 0, it.lead) CHECK_GUARD(i)
        FOR_EACH_WORD(i, it.lead + it.size / 4, it.padded) CHECK_GUARD(i)
    }
    /* A number that is not finite has at least these bits of its exponent set. */
    uint high = it.singles | it.doubles | it.high_halves ? 0x7c000000u : NONE, low = it.low_halves ? 0x7c00u : NONE;
    FOR_EACH_WORD(i, it.lead, it.lead + (it.size + 3) / 4) {
        TRY_BLOCK(i, it.lead + it.size / 4, skim_block(it, i, before, shadow, high, low, found))
        uint at = i - it.lead, byte = 4 * at, mask = inside(at, it.size);
        uint was = before[at], is = shadow[i], change = (is ^ was) & mask;
        if (change) {
            if (!last_change) found[CHANGED_FIRST] = byte + first_byte(change);
            last_changed = byte, last_change = change;
            if (mask == NONE && (it.flags & HAS_WHOLE_WORDS || nonzero_bytes(change) == 0x80808080u)) {
                if (!(it.flags & IS_IMAGE)) origin[at] = is;
            } else if (!(it.flags & IS_IMAGE)) {
                for (uint part = 0; part < 4; part++)
                    if (change >> 8 * part & 0xff) ((global uchar *)origin)[byte + part] = is >> 8 * part;
            }
            if (it.flags & GUESSES_FLOATS && is << 1 && !if_special(is)) {
                /* Floats in use mostly lie between 1e-12 and 1e12, and neither small integers nor noise do. */
                bool is_likely = (is >> 23 & 0xff) - (127 - 40) <= 80;
                like_floats += is_likely, unlike_floats += !is_likely;
                /* No arithmetic makes such a NaN, but white pixels do. */
                if (is << 1 > 0xff000000u) found[ODD_NAN] = 0;
            }
        }
        bool is_poison = IS_POISON(was, byte);
        uint other = it.second ? shadow[it.second + i] : 0;
        uint other_change = it.second ? other ^ (is_poison ? 0 : was) : 0;
        if (is_poison) {
            found[POISON_GIVEN] = 0;
            /* A byte that is given the value of its poison changes only in the second run. */
            uint written = nonzero_bytes(change | other_change);
            if (!written) {
                found[POISON_FIRST] = min(found[POISON_FIRST], byte);
                found[POISON_LAST] = ~(byte + 3);
            } else if (!change) {
                found[POISON_WRITTEN] = 0;
            }
            if (written && written != 0x80808080u && !(it.flags & HAS_WHOLE_WORDS)) found[SPLIT_WORD] = 0;
        }
        if (change && IS_POISON(is, byte)) found[POISON_WRITTEN] = 0;
        if (it.second) {
            uint moved = nonzero_bytes(is ^ other) & nonzero_bytes(change | other_change) & mask;
            /* The copy of a struct takes its padding along. */
            if (moved && !(it.flags & HAS_PADDING && is == POISON)) found[MOVED] = 0;
        }
        if ((is & high) != high && (was & high) != high && (is & low) != low && (was & low) != low) continue;
        uint bit = 1u << at % it.period;
        if (it.flags & GUESSES_FLOATS) {
            if (mask == NONE) CLASSIFY_BOTH(if_special(was) << 1, if_special(is) << 1, change, 0xff000000u, byte)
        } else if (it.singles & bit) {
            CLASSIFY_BOTH(was << 1, is << 1, change, 0xff000000u, byte)
        } else if (it.doubles & bit) {
            /* The bit that the sign has made room for stands for the low word. */
            uint low_was = before[at - 1], low_is = shadow[i - 1];
            CLASSIFY_BOTH(was << 1 | (low_was != 0), is << 1 | (low_is != 0), change || low_was != low_is,
                          0xffe00000u, byte - 4)
        }
        if (it.low_halves & bit) CLASSIFY_BOTH(was & 0x7fff, is & 0x7fff, change & 0xffff, 0x7c00u, byte)
        if (it.high_halves & bit && mask == NONE)
            CLASSIFY_BOTH(was >> 16 & 0x7fff, is >> 16 & 0x7fff, change >> 16, 0x7c00u, byte + 2)
    }
    if (last_change) found[CHANGED_LAST] = ~(last_changed + last_byte(last_change));
    for (uint i = 0; i < MINIMA; i++)
        if (found[i] != NONE && found[i] < results[i]) atomic_min(results + i, found[i]);
    if (like_floats) atomic_sub(results + LIKE_FLOATS, like_floats);
    if (unlike_floats) atomic_sub(results + UNLIKE_FLOATS, unlike_floats);
    if (non_finite_before) atomic_sub(results + NON_FINITE_BEFORE, non_finite_before);
    if (non_finite_after) atomic_sub(results + NON_FINITE_AFTER, non_finite_after);
}

#define EACH(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7)
#define LAYOUT(n) , uint16 layout##n
#define MEMORY(n) , global uint *origin##n, global uint *before##n, global uint *shadow##n
#define PICK(n) \
    if (n < count && get_group_id(0) >= layout##n.s0) \
        slot = n, v = layout##n, origin = origin##n, before = before##n, shadow = shadow##n;

/* Pass 0 makes the copies. Any other scans them, unless one with another number has done so. Each work-group takes
 * `share` words of one operand. */
kernel void clscope_inspect(volatile global uint *results, uint pass, uint4 sizes EACH(LAYOUT) EACH(MEMORY)) {
    uint first_slot = sizes.x, count = sizes.y, share = sizes.z, slot = 0;
    uint16 v = layout0;
    global uint *origin = origin0, *before = before0, *shadow = shadow0;
    EACH(PICK)
    uint from = (get_group_id(0) - v.s0) * share;
    Layout it = {v.s0, v.s1, v.s2, v.s3, v.s4, v.s5, v.s6, v.s7, v.s8, v.s9, v.sa, v.sb, v.sc, v.sd, v.se,
                 from, min(from + share, v.s4)};
    bool is_first = from == 0 && get_local_id(0) == 0;
    results += (first_slot + slot) * RESULT_WORDS;
    origin += it.start;
    if (pass == 0) {
        if (is_first)
            for (uint i = 0; i < RESULT_WORDS; i++) results[i] = NONE;
        copy_in(it, it.flags & IS_COPIED ? before : origin, before, shadow);
    } else {
        uint owner = results[OWNER];
        if (is_first && owner == NONE) results[OWNER] = pass;
        if (owner == NONE || owner == pass) scan(it, origin, before, shadow, results);
    }
}
