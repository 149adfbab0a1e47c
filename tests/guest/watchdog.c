/* Stands in for systemd's watchdog: prints a line for each ping that comes to the socket, and for each that
 * is late. Usage: watchdog SOCKET SECONDS */
#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

int main(int argc, char **argv)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    if (argc != 3)
        errx(2, "usage: watchdog SOCKET SECONDS");
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", argv[1]);
    struct pollfd listener = { .fd = socket(AF_UNIX, SOCK_DGRAM, 0), .events = POLLIN };
    if (bind(listener.fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        err(1, "cannot listen on %s", argv[1]);
    setlinebuf(stdout);
    puts("listening");
    for (int timeout_ms = -1;; timeout_ms = 1000 * (int)strtol(argv[2], NULL, 10)) {
        char message[256] = "";
        if (poll(&listener, 1, timeout_ms) == 0)
            puts("missed");
        else if (recv(listener.fd, message, sizeof(message) - 1, 0) > 0 && strstr(message, "WATCHDOG=1"))
            puts("ping");
    }
}
