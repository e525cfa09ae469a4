"""Wake-ups through Celery and Redis. A message carries nothing, so losing one loses nothing."""

from typing import Any
from urllib.parse import parse_qs, urlsplit

import structlog

QUEUE = "forgetd"
WAKE_TASK = "forgetd.wake"
_PATIENCE = 3  # seconds

log = structlog.get_logger(__name__)


def queue_of(model: str | None) -> str:
    return f"{QUEUE}.model.{model}" if model else QUEUE


def verifying(url: str) -> str:
    """Unless the URL says otherwise, kombu would accept any certificate."""
    if (parts := urlsplit(url)).scheme != "rediss" or "ssl_cert_reqs" in parse_qs(parts.query):
        return url
    return parts._replace(query=f"{parts.query}&ssl_cert_reqs=required".lstrip("&")).geturl()


def celery_config(url: str) -> dict[str, Any]:
    return {
        "broker_url": verifying(url),
        "broker_connection_max_retries": None,
        "broker_connection_retry_on_startup": True,
        "broker_transport_options": {"socket_timeout": 10, "socket_connect_timeout": _PATIENCE},
        "task_default_queue": QUEUE,
        # Leases recover jobs. Late acknowledgement would run a long job twice, and a deadly one for ever.
        "task_acks_late": False,
        "task_ignore_result": True,
        "worker_disable_prefetch": True,
        "worker_concurrency": 1,
        "worker_enable_remote_control": False,  # Or whoever can reach Redis could command the workers.
        # CUDA does not survive a fork.
        "worker_pool": "prefork",
        "worker_pool_start_method": "spawn",
        "worker_proc_alive_timeout": 60,
    }


class Broker:
    def __init__(self, url: str) -> None:
        from celery import Celery  # Embedded mode starts sooner without these.
        from redis import Redis

        self._celery = Celery("forgetd", set_as_current=False)
        self._celery.conf.update(celery_config(url))
        self._celery.conf.broker_transport_options["max_retries"] = 0  # A sender never waits for Redis.
        self._redis = Redis.from_url(url, socket_timeout=_PATIENCE, socket_connect_timeout=_PATIENCE)

    def wake(self, model: str | None) -> None:
        """For the workers that take any model, and for those that are kept for this one."""
        for queue in {QUEUE, queue_of(model)}:
            self._send(queue)

    def _send(self, queue: str) -> None:
        """Never raises: the job is already committed, and the sweep will send another wake-up.

        None is sent while one is waiting, so a queue that nobody reads does not grow.
        """
        try:
            if not self._redis.llen(queue):
                with self._celery.connection_for_write() as connection:
                    self._celery.send_task(
                        WAKE_TASK, queue=queue, connection=connection, retry=False, ignore_result=True
                    )
        except Exception as error:
            log.warning("wake-up not sent", error=type(error).__name__)

    def is_reachable(self) -> bool:
        from redis import RedisError

        try:
            return bool(self._redis.ping())
        except RedisError:
            return False

    def close(self) -> None:
        self._redis.close()
        self._celery.close()
