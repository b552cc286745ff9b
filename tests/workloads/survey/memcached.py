"""Sets and gets many keys of the server at that port on loopback."""

import socket
import sys

requests = b"".join(b"set k%d 0 0 5 noreply\r\nhello\r\ntouch k%d 99 noreply\r\n" % (key, key)
                    for key in range(20000))
with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as server:
    for _ in range(50):
        server.sendall(requests + b"get k1 k2 k3\r\n")
        server.recv(4096)
