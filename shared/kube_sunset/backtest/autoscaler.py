"""What a backtest asks of an autoscaler's model. Times are in seconds."""

from abc import ABC, abstractmethod

NEVER = 2**62


class Autoscaler(ABC):
    @abstractmethod
    def scale_up(self) -> bool:
        """Launch nodes for some of the Pending pods. Say whether it launched any."""

    @abstractmethod
    def notice_change(self) -> None:
        """Pods or nodes have come or gone."""

    @abstractmethod
    def scale_down(self) -> bool:
        """Remove the nodes that may go at this moment. Say whether any went."""

    @property
    @abstractmethod
    def due(self) -> int:
        """When `scale_down` may next have something to do, or NEVER."""
