/* Follows all paths through the automaton at once, one character at a time. */
#include "ops/text/regex_program.h"

/* Steps in the order in which they were reached. */
typedef struct {
    int *items;
    bool *has;
    int count;
} States;

static void reach(States *states, int step) {
    if (!states->has[step])
        states->items[states->count++] = step;
    states->has[step] = true;
}

static bool is_word(char c) {
    return c == '_' || (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z');
}

/* Whether a step lets a path go on without taking a character. Outside the text, a neighbour is 0. */
static bool passes(StepKind kind, char before, char after) {
    switch (kind) {
    case STEP_TEXT_START:
        return !before;
    case STEP_TEXT_END:
        return !after;
    case STEP_LINE_START:
        return !before || before == '\n';
    case STEP_LINE_END:
        return !after || after == '\n';
    case STEP_WORD_EDGE:
        return is_word(before) != is_word(after);
    case STEP_NO_WORD_EDGE:
        return is_word(before) == is_word(after);
    default:
        return kind == STEP_FORK;
    }
}

static void follow_free_steps(const Regex *regex, States *states, char before, char after) {
    for (int i = 0; i < states->count; i++) {
        int at = states->items[i];
        if (at == (int)regex->steps.count)
            continue;
        const Step *step = &regex->steps.items[at];
        if (step->kind == STEP_JUMP || step->kind == STEP_FORK)
            reach(states, at + step->jump);
        if (passes(step->kind, before, after))
            reach(states, at + 1);
    }
}

static bool takes(const Step *step, int32_t code) {
    for (size_t i = 0; i < step->set.count; i++)
        if (code >= step->set.items[i].low && code <= step->set.items[i].high)
            return !step->is_negated;
    return step->is_negated;
}

size_t regex_scratch_bytes(const Regex *regex) {
    return 2 * (regex->steps.count + 1) * (sizeof(int) + sizeof(bool));
}

bool regex_matches(const Regex *regex, const char *text, void *scratch) {
    int end = (int)regex->steps.count, n = end + 1, *items = scratch;
    bool *flags = memset(items + 2 * n, 0, 2 * n * sizeof(bool));
    States now = {items, flags}, next = {items + n, flags + n};
    reach(&now, 0);
    follow_free_steps(regex, &now, 0, *text);
    while (*text && now.count) {
        int32_t code = utf8_take(&text);
        while (now.count) {
            int at = now.items[--now.count];
            now.has[at] = false;
            if (at < end && takes(&regex->steps.items[at], code))
                reach(&next, at + 1);
        }
        SWAP(now, next);
        follow_free_steps(regex, &now, text[-1], *text);
    }
    return now.has[end];
}
