import socket

from shotscribe.cli.serve import _listen
from tests.servers import HOST


def test_a_connection_sends_a_body_without_waiting_for_its_headers_acknowledgement():
    with _listen(HOST, 0) as listener, socket.create_connection(listener.getsockname()):
        connection, _ = listener.accept()
        with connection:
            assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
