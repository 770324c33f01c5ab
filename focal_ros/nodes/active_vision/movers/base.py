"""What movers share: one that is a client of an action, and messages for a move."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from geometry_msgs.msg import PoseStamped
from rclpy.action import ActionClient
from rclpy.node import Node
from rclpy.publisher import Publisher
from std_msgs.msg import Header

from focal_ros.active.robot.mover import Move, Mover, Reply, Status
from focal_ros.arrays import Floats
from focal_ros.nodes.tf import pose_message
from focal_ros.settings.active import ActiveVisionSettings


def stamped(pose: Floats, move: Move) -> PoseStamped:
    """The stamp is zero, which in tf2 means the latest transform."""
    return PoseStamped(header=Header(frame_id=move.frame), pose=pose_message(pose))


def unheard(publisher: Publisher) -> str:
    heard = publisher.get_subscription_count()
    return "" if heard else f"nothing subscribes to {publisher.topic_name}"


def on_executor(node: Node, work: Callable[[], object]) -> None:
    """rclpy's clients are not thread-safe."""
    assert node.executor, "a goal only runs while the node spins"
    node.executor.create_task(work)


class ActionMover(Mover):
    """A subclass names its action, and translates a move and a result."""

    action_type: Any
    action_name: str  # unless `move_action` gives another

    def __init__(self, node: Node, settings: ActiveVisionSettings) -> None:
        self.node, self.settings = node, settings
        self._name = settings.move_action or self.action_name
        self._client: ActionClient = ActionClient(node, self.action_type, self._name)
        self._exchange: _Exchange | None = None

    @abstractmethod
    def goal(self, move: Move) -> Any: ...

    @abstractmethod
    def interpret(self, result: Any, status: int) -> Reply:
        """`status` is an action_msgs GoalStatus."""

    def missing(self) -> str:
        ready = self._client.server_is_ready()
        return "" if ready else f"no {self.action_type.__name__} server on {self._name}"

    def send(self, move: Move) -> None:
        goal = self.goal(move)
        self._exchange = exchange = _Exchange(self.interpret)
        on_executor(self.node, lambda: exchange.send(self._client, goal))

    def stop(self, hold: Move | None) -> None:
        if self._exchange:
            on_executor(self.node, self._exchange.cancel)

    def reply(self) -> Reply | None:
        return self._exchange.reply if self._exchange else None


class _Exchange:
    """One goal. Its methods run on the executor."""

    def __init__(self, interpret: Callable[[Any, int], Reply]) -> None:
        self.reply, self._interpret = Reply(), interpret
        self._handle: Any = None
        self._unwanted = False

    def send(self, client: ActionClient, goal: Any) -> None:
        client.send_goal_async(goal, self._hear).add_done_callback(self._decided)

    def cancel(self) -> None:
        self._unwanted = True
        if self._handle is not None and self.reply.status is Status.RUNNING:
            self._handle.cancel_goal_async()

    def _hear(self, _: Any) -> None:
        self.reply = replace(self.reply, feedback_count=self.reply.feedback_count + 1)

    def _decided(self, future: Any) -> None:
        if not future.result().accepted:
            self.reply = Reply(Status.REFUSED, "the server rejected the goal")
            return
        self._handle = future.result()
        self._handle.get_result_async().add_done_callback(self._finished)
        if self._unwanted:  # however late the server accepts it
            self.cancel()

    def _finished(self, future: Any) -> None:
        self.reply = self._interpret(future.result().result, future.result().status)
