"""moto's server, handling one S3 request at a time, because its conditional writes aren't atomic between threads."""

import sys
import threading

from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import run_simple

moto = DomainDispatcherApplication(create_backend_app)
lock = threading.Lock()


def application(environ, start_response):
    if "HTTP_X_AMZ_TARGET" in environ:  # SQS, whose long polls would hold the lock
        return moto(environ, start_response)
    with lock:
        return moto(environ, start_response)


if __name__ == "__main__":
    run_simple(sys.argv[1], int(sys.argv[2]), application, threaded=True)
