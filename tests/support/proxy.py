"""An HTTP proxy on loopback that takes every host to one scripted server, and keeps all that its clients send."""

import base64
import select
import socket
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit


class Proxy(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, server, login=""):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target = ("127.0.0.1", urlsplit(server.url).port)
        self.login = login
        self.heard = b""
        self.url = f"http://{login + '@' if login else ''}127.0.0.1:{self.server_address[1]}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Relay(BaseRequestHandler):
    def handle(self):
        proxy, client, head = self.server, self.request, b""
        while b"\r\n\r\n" not in head and (piece := client.recv(65536)):
            head += piece
        proxy.heard += head
        if base64.b64encode(proxy.login.encode()) not in head:
            client.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
            client.recv(65536)  # closing with a body unread would reset the connection
            return
        with socket.create_connection(proxy.target) as target, suppress(ConnectionError):
            if head.startswith(b"CONNECT"):
                client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                target.sendall(head)
            while piece := (source := select.select([client, target], [], [])[0][0]).recv(65536):
                if source is client:
                    proxy.heard += piece
                (target if source is client else client).sendall(piece)
