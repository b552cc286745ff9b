"""loopback.py: one thread waits for the bytes that another sends it over TCP, now and then."""

import socket
import threading
import time

from workload import wait_for_start


def receive(connection):
    while connection.recv(1):
        pass


def send(connection):
    for _ in range(15):
        time.sleep(0.02)
        connection.send(b"x")
    connection.close()


server = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(server.getsockname())
wait_for_start()
threading.Thread(target=receive, args=[server.accept()[0]]).start()
send(client)
