"""A light real service, over HTTP and gRPC. It prints its two ports, and serves until killed.

A request says how to behave: in its path, or in the first word of a gRPC message.
"""

import hashlib
import json
import os
import socket
import struct
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc

ONE_AT_A_TIME = threading.Lock()
SEEN = []


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self.serve
        raise AttributeError(name)

    def log_message(self, *details):
        pass

    def read(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0)), []
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        return body, [line.decode().strip() for line in iter(self.rfile.readline, b"\r\n")]

    def serve(self):
        body, trailers = self.read()
        _, what, value, *_ = [*self.path.partition("?")[0].split("/"), ""]
        status, headers = 200, [("Set-Cookie", "a=1"), ("Set-Cookie", "b=2"), ("X-Empty", "")]
        if what == "seen":
            body = json.dumps(SEEN).encode()
        else:
            SEEN.append([self.path, len(body), hashlib.sha256(body).hexdigest()])
        if what == "mirror":
            seen = {"method": self.command, "target": self.path, "headers": self.headers.items()}
            body = json.dumps(seen | {"trailers": trailers, "body": body.decode()}).encode()
        elif what == "sleep":
            time.sleep(int(value) / 1000)
        elif what == "queue":
            with ONE_AT_A_TIME:
                time.sleep(int(value) / 1000)
        elif what == "size":
            body = bytes(int(value))
        elif what == "status":
            status, headers = int(value), [("Location", "/mirror")]
        elif what == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            os.close(self.connection.detach())
            self.close_connection = True
            return
        self.send_response(status, "As asked")
        for header in headers:
            self.send_header(*header)
        if what == "trailers":
            self.send_header("Transfer-Encoding", "chunked")
            body = b"2\r\nok\r\n0\r\nX-Sum: 7\r\n\r\n"
        else:
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


class Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def handle_error(self, *details):
        pass


class AnyMethod(grpc.GenericRpcHandler):
    def service(self, details):
        def call(message, context):
            theirs = [pair for pair in context.invocation_metadata() if pair[0].startswith("x-")]
            context.send_initial_metadata([*theirs, ("x-method", details.method)])
            context.set_trailing_metadata([("x-sum-bin", b"\0\xff")])
            if message.startswith(b"fail"):
                context.abort(grpc.StatusCode.NOT_FOUND, "no such frame: \u00e9")
            if message.startswith(b"hang"):
                time.sleep(30)
            return message

        return grpc.unary_unary_rpc_method_handler(call)


def reverse(body):
    """As a service that is a function."""
    if body == b"raise SECRET":
        raise ValueError(body)
    if body == b"die":
        os._exit(1)
    time.sleep(30 if body == b"hang" else 0.02)
    return {"pid": os.getpid()} if body == b"who" else body[::-1]


if __name__ == "__main__":
    options = [("grpc.max_receive_message_length", -1)]
    rpc = grpc.server(ThreadPoolExecutor(64), [AnyMethod()], options=options)
    rpc_port = rpc.add_insecure_port("127.0.0.1:0")
    rpc.start()
    http = Server(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 0), Handler)
    print(f"grpc://127.0.0.1:{rpc_port} http://127.0.0.1:{http.server_port}", flush=True)
    http.serve_forever()
