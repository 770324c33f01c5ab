"""Waiting for another thread from a callback, while the executor serves everything else."""

from concurrent.futures import Future

from rclpy import task
from rclpy.node import Node


async def result_of[Value](job: Future[Value], node: Node) -> Value:
    executor = node.executor
    assert executor is not None  # it is running this coroutine
    done: task.Future = task.Future(executor=executor)

    def wake() -> None:
        done.set_result(None)
        executor.wake()  # rclpy resumes a coroutine only when something else has happened

    job.add_done_callback(lambda _: executor.create_task(wake))
    await done
    return job.result()
