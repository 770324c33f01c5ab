"""The `canonicalizer` lifecycle node."""

from concurrent.futures import wait
from typing import Any
from weakref import WeakSet

from diagnostic_msgs.msg import DiagnosticArray, KeyValue
from rclpy.clock import Clock, JumpThreshold
from rclpy.clock_type import ClockType
from rclpy.duration import Duration
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_srvs.srv import SetBool
from tf2_msgs.msg import TFMessage

from focal_ros.canonicalizer import Canonicalizer
from focal_ros.energy.label_files import chosen_labels
from focal_ros.errors import FocalError
from focal_ros.geometry.tf_tree import TfTree
from focal_ros.io.encodings import decode_raw
from focal_ros.nodes.canonicalizer.health import describe
from focal_ros.nodes.canonicalizer.lifecycle import free_memory, refuse_invalid_transitions
from focal_ros.nodes.canonicalizer.pipeline import NodeContext, Pipeline
from focal_ros.nodes.canonicalizer.worker import Worker
from focal_ros.nodes.images import image_message
from focal_ros.nodes.messages import canonical_header, decision_message, labels_message
from focal_ros.nodes.parameters import Parameters
from focal_ros.nodes.runtime import run
from focal_ros.nodes.tf import TfListener, TfPublisher
from focal_ros.nodes.waiting import result_of
from focal_ros.settings.canonicalizer import NodeSettings
from focal_ros.srv import Canonicalize
from focal_ros.stream.cameras import LiveCameras
from focal_ros.stream.kinds import applied, keeps_values
from focal_ros.stream.pairing import FrameNames
from focal_ros.stream.rigs import check_rigs

SUCCESS = TransitionCallbackReturn.SUCCESS
_NICENESS = 10  # of the model's threads, so that live frames never wait for them
_FRAME_NAMES = "/canonical_frames"
_LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_CLOCK_JUMP = JumpThreshold(
    min_forward=Duration(seconds=5), min_backward=Duration(seconds=-0.1), on_clock_change=True
)


class CanonicalizerNode(LifecycleNode):
    """Configuring loads the models and connects the cameras; activating lets frames through."""

    def __init__(self) -> None:
        super().__init__("canonicalizer")
        refuse_invalid_transitions(self)
        self._canonicalizer: Canonicalizer | None = None
        self._dropped: WeakSet[object] = WeakSet()  # models that are cleaned up and not yet freed
        self._pipelines: list[Pipeline] = []
        self._cameras: LiveCameras | None = None
        self._mounts = TfTree()  # the static frames, which show what cameras form a rig
        self._tf_in: TfListener | None = None
        self._active = self._passing = False
        self._config = Parameters(self, NodeSettings, self._on_change)
        niceness = 0 if self._config.settings.synchronous else _NICENESS
        self._worker, self._loader = Worker(niceness), Worker(niceness)
        self._tf_out = TfPublisher(self)
        # Nodes tell each other their TF frames, since their cameras may share a frame_id.
        taken = self.create_publisher(KeyValue, _FRAME_NAMES, _LATCHED)
        self._names = names = FrameNames(lambda k, v: taken.publish(KeyValue(key=k, value=v)))
        self.create_subscription(
            KeyValue, _FRAME_NAMES, lambda one: names.hear(one.key, one.value), _LATCHED
        )
        if len(self._config.settings.cameras) > 1:
            self.create_subscription(TFMessage, "/tf_static", self._on_static_frames, _LATCHED)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        # A steady clock, so that a paused simulation still gets its warnings.
        self.create_timer(1.0, self._review, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self._jumps = self.get_clock().create_jump_callback(_CLOCK_JUMP, post_callback=self._reset)
        self.create_service(Canonicalize, "~/canonicalize", self._on_request)
        self.create_service(SetBool, "~/pass_through", self._on_pass_through)
        if self._config.settings.autostart:
            self._load()  # here, so that a failure ends the process with its cause
            if self.trigger_configure() != SUCCESS:
                raise FocalError("cannot start, since configuring failed")
            self.trigger_activate()

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        settings = self._config.settings
        try:
            canonicalizer = self._canonicalizer or self._load()
            if settings.uses_gravity:
                self._tf_in = self._tf_in or TfListener(self)
            self._cameras = LiveCameras(canonicalizer, settings, self._mounts.lookup, self._names)
            context = NodeContext(settings, self._cameras, self._worker, self._tf_out, self._tf_in)
            prefixes = [f"{name}/" for name in settings.cameras] or [""]
            for prefix, mount_deg in zip(prefixes, settings.mounts_deg(len(prefixes)), strict=True):
                self._pipelines.append(Pipeline(self, prefix, mount_deg, context))
            check_rigs(settings.rigs, [pipeline.name for pipeline in self._pipelines])
        except Exception as error:  # rclpy would swallow it
            self.get_logger().error(f"cannot configure: {describe(error)}")
            self.on_cleanup(state)  # of the cameras that came before the failure
            return TransitionCallbackReturn.FAILURE
        self.get_logger().info(f"ready on {canonicalizer.model.description}")
        return SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._switch(active=True, passing=self._passing)
        return SUCCESS

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._switch(active=False, passing=self._passing)
        return SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        for pipeline in self._pipelines:
            pipeline.destroy()
        if self._canonicalizer:  # freed later: the executor still holds the subscriptions
            self._dropped.add(self._canonicalizer.model)
        self._pipelines, self._canonicalizer, self._active = [], None, False
        self._cameras = None
        return SUCCESS

    on_shutdown = on_cleanup

    def _load(self) -> Canonicalizer:
        """Not on this thread, since a model starts its own threads as it loads."""
        if self._dropped:
            free_memory()
        self.get_logger().info("loading the models; a first start also downloads and compiles them")
        loading = self._loader.submit(lambda: Canonicalizer(self._config.settings))
        while not wait([loading], timeout=0.1).done:  # waking lets Ctrl-C through
            pass
        self._canonicalizer = loading.result()
        return self._canonicalizer

    def _switch(self, active: bool, passing: bool) -> None:
        self._active, self._passing = active, passing
        for pipeline in self._pipelines:
            pipeline.switch(active, passing)

    def _reset(self, _jump: object) -> None:
        for pipeline in self._pipelines:
            pipeline.reset()
        if self._tf_in:
            self._tf_in.clear()

    def _on_static_frames(self, message: TFMessage) -> None:
        for transform in message.transforms:
            self._mounts.add(transform, static=True)
        if self._cameras:
            self._cameras.regroup()

    def _review(self) -> None:
        if self._canonicalizer:
            device = self._canonicalizer.model.description
            report = DiagnosticArray(status=[one.review(device=device) for one in self._pipelines])
            report.header.stamp = self.get_clock().now().to_msg()
            self._diagnostics.publish(report)
        elif self._dropped:
            free_memory()

    def _on_change(self, settings: NodeSettings) -> None:
        names = chosen_labels(settings)
        if self._canonicalizer:  # new labels take a while to embed; until then the old ones serve
            changed = settings.changed(label_names=names)
            self._loader.offer(self, lambda: self._rebuild(changed))

    def _rebuild(self, settings: NodeSettings) -> None:
        try:
            if old := self._canonicalizer:
                new = old.changed(settings)
                if self._canonicalizer is not old:  # cleaned up meanwhile
                    return
                self._canonicalizer = new
                if cameras := self._cameras:
                    cameras.use(new)
        except Exception as error:
            self.get_logger().error(f"the new parameters are not in force: {describe(error)}")

    def _on_pass_through(self, request: Any, response: Any) -> Any:
        if request.data != self._passing:
            self._switch(self._active, request.data)
        response.success = True
        return response

    async def _on_request(self, request: Any, response: Any) -> Any:
        """Takes its turn on the worker, while frames go on flowing."""
        try:
            await result_of(
                self._worker.submit(lambda: self._answer(request.image, response)), self
            )
        except Exception as error:
            response.message = describe(error)
        return response

    def _answer(self, image: Any, response: Any) -> None:
        if not (self._active and (canonicalizer := self._canonicalizer)):
            raise FocalError("the node is not active")
        frame, header = decode_raw(image), canonical_header(image.header)
        decision = canonicalizer.decide(frame.rgb(canonicalizer.side))
        decision, corrected = applied(decision, frame, keeps_values("", frame))
        response.image = image_message(corrected.pixels, frame.encoding, header)
        response.labels = labels_message(decision.labels, header)
        response.transform = decision_message(decision, frame.size, image.header)
        response.success = True


def main() -> None:
    run(CanonicalizerNode)
