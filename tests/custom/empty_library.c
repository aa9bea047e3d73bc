/* A shared library that is not meant for weft. */
int something_else;
