"""The socket that every page and `serve` listen on."""

import socket

from seqsed.services.loopback import listen


def test_connections_send_small_answers_at_once():
    with listen(0) as server, socket.create_connection(server.getsockname()), server.accept()[0] as accepted:
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
