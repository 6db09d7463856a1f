"""Ends TLS on the socket that is standard input. See `Pki::front`."""

import contextlib
import select
import socket
import ssl
import sys

port, name, *options = sys.argv[1:]
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(f"{name}.crt", f"{name}.key")
for option in options:
    if option == "tls1.2":
        context.maximum_version = ssl.TLSVersion.TLSv1_2
    elif option == "only-p521":
        context.set_ecdh_curve("secp521r1")
    else:
        context.load_verify_locations(option.removeprefix("clients=") + ".crt")
        context.verify_mode = ssl.CERT_REQUIRED

# Tests have clients that refuse the certificate, and that hang up.
with contextlib.suppress(OSError):
    client = context.wrap_socket(socket.socket(fileno=0), server_side=True)
    server = socket.create_connection(("127.0.0.1", int(port)))
    while True:
        source = select.select([client, server], [], [])[0][0]
        data = source.recv(1 << 16)
        if not data:
            break
        (server if source is client else client).sendall(data)
