/* The hues are Okabe and Ito's, which people with any common colour blindness can tell apart. */
#include "drawing.h"

enum {
    BLUE = 0x0072b2,
    ORANGE = 0xe69f00,
    GREEN = 0x009e73,
    PURPLE = 0xcc79a7,
    SKY = 0x56b4e9,
    VERMILION = 0xd55e00,
    YELLOW = 0xf0e442,
    GREY = 0x8a94a0,
};

const Theme *theme_of(bool is_dark) {
    static const Theme themes[] = {
        {0xffffff, 0x1b2530, 0x46525f, 0x7d8894, 0xd3d9df, {0xf6f8fa, 0xffffff}},
        {0x1e2126, 0xeef1f4, 0xb4bdc7, 0x8d98a4, 0x414953, {0x262a31, 0x1e2126}},
    };
    return &themes[is_dark];
}

WeftColour weft_colour_mix(WeftColour from, WeftColour to, double share) {
    WeftColour mixed = 0;
    for (int shift = 0; shift < 24; shift += 8)
        mixed |= (WeftColour)((from >> shift & 0xff) * (1 - share) + (to >> shift & 0xff) * share) << shift;
    return mixed;
}

WeftPaint tinted(WeftColour hue, double strength, bool is_dark) {
    const Theme *theme = theme_of(is_dark);
    return (WeftPaint){weft_colour_mix(theme->background, hue, is_dark ? 0.08 + strength * 0.8 : strength),
                       weft_colour_mix(hue, theme->text, is_dark ? 0.25 : 0.1)};
}

WeftColour role_hue(WeftRole role) {
    return (WeftColour[]){BLUE, ORANGE, GREEN, PURPLE, GREY}[MIN(role, WEFT_ROLE_TRANSFER)];
}

WeftColour family_hue(Family family) {
    return (WeftColour[]){BLUE, GREEN, PURPLE, VERMILION, ORANGE, GREY}[family];
}

WeftColour change_hue(WeftChange change) {
    return (WeftColour[]){GREY, GREEN, VERMILION, BLUE}[change];
}

WeftPaint weft_role_paint(WeftRole role, bool is_dark) {
    return tinted(role_hue(role), 0.24, is_dark);
}

WeftPaint weft_worker_paint(unsigned worker, bool is_dark) {
    static const WeftColour hues[] = {BLUE, ORANGE, GREEN, VERMILION, SKY, YELLOW, GREY, PURPLE};
    return tinted(hues[worker % COUNT(hues)], 0.3, is_dark);
}

WeftPaint weft_heat_paint(double share, bool is_dark) {
    share = share > 0 ? MIN(share, 1) : 0;
    WeftPaint paint = tinted(weft_colour_mix(ORANGE, VERMILION, share), 0.03 + 0.55 * share, is_dark);
    paint.stroke = weft_colour_mix(theme_of(is_dark)->edge, paint.stroke, MIN(3 * share, 1));
    return paint;
}
