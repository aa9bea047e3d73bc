/* How many processors this process may keep busy. */
#pragma once

/* The tightest CPU quota, rounded up, of the cgroups that `membership` (as /proc/self/cgroup) lists and of
 * their ancestors, with the hierarchies mounted under `root`. UINT_MAX without any. */
unsigned cgroup_cpu_quota(const char *membership, const char *root);

/* The first two numbers in a file. One that is missing, or is the word "max", reads as 0. */
void numbers_in_file(const char *folder, const char *name, long long *first, long long *second);
