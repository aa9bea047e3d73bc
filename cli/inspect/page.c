/* --page: the sizes that it names, and fitting a picture to one. */
#include "inspect/pictures.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

WeftStatus read_page(const char *page, WeftPoint *size, WeftError *error) {
    static const struct {
        const char *name;
        WeftPoint size;
    } sheets[] = {{"a3", {842, 1191}}, {"a4", {595, 842}}, {"a5", {420, 595}}, {"letter", {612, 792}}};
    static const struct {
        const char *name;
        float points;
    } units[] = {{"mm", 72 / 25.4f}, {"cm", 72 / 2.54f}, {"in", 72}, {"pt", 1}};
    const float margins = 72;
    size_t length = strcspn(page, "-");
    for (size_t i = 0; i < COUNT(sheets); i++) {
        WeftPoint inner = {sheets[i].size.x - margins, sheets[i].size.y - margins};
        *size = page[length] ? (WeftPoint){inner.y, inner.x} : inner;
        if (length == strlen(sheets[i].name) && !strncasecmp(page, sheets[i].name, length) &&
            (!page[length] || same_text(page + length, "-landscape")))
            return WEFT_OK;
    }
    char *end;
    float width = strtof(page, &end), height = *end == 'x' ? strtof(end + 1, &end) : 0;
    for (size_t i = 0; i < COUNT(units); i++) {
        *size = (WeftPoint){width * units[i].points, height * units[i].points};
        if (same_text(end, units[i].name) && width > 0 && height > 0 && isfinite(size->x + size->y))
            return WEFT_OK;
    }
    return error_set(
        error, WEFT_INVALID,
        "--page takes a3, a4, a5 or letter, perhaps with -landscape, or a size such as 170x110mm or 3.5x6in; not '%s'",
        page);
}

WeftStatus fit_to_page(WeftPicture *picture, WeftPoint size, WeftError *error) {
    const double small_text = 10, legible_text = 5.5;
    double scale;
    TRY(weft_picture_fit(picture, size, &scale, error));
    if (scale * small_text < legible_text)
        say("note: on this page the text is only %.1f points high; fold more with --depth, or take a larger page",
            scale * small_text);
    return WEFT_OK;
}
