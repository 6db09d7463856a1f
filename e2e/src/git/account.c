/* Preloaded into sshd, so that it sees itself run by an ordinary user named git.
 *
 * As root, sshd wants an sshd account and /var/empty; as anyone else it admits only that user,
 * through their login shell. This gives one behaviour everywhere and changes nothing on the host.
 * The process keeps its real privileges. */
#include <pwd.h>
#include <string.h>
#include <unistd.h>

#define UID 54321

static struct passwd account = {
    .pw_name = "git", .pw_passwd = "*", .pw_uid = UID, .pw_gid = UID,
    .pw_gecos = "",   .pw_dir = "/",    .pw_shell = "/bin/sh",
};

uid_t getuid(void) { return UID; }
uid_t geteuid(void) { return UID; }
gid_t getgid(void) { return UID; }
gid_t getegid(void) { return UID; }
struct passwd *getpwuid(uid_t uid) { return uid == UID ? &account : NULL; }
struct passwd *getpwnam(const char *name) { return strcmp(name, "git") == 0 ? &account : NULL; }

/* sshd gives up when it cannot switch to the user that it believes it already is. */
int seteuid(uid_t uid) { return 0; }
int setegid(gid_t gid) { return 0; }
int setresuid(uid_t real, uid_t effective, uid_t saved) { return 0; }
int setresgid(gid_t real, gid_t effective, gid_t saved) { return 0; }
