"""What a run that was killed has left on the nodes, and lifting it."""

from kube_sunset.apply.lease import only_one
from kube_sunset.apply.marks import still_running
from kube_sunset.apply.session import Session
from kube_sunset.apply.waiting import StoppedError
from kube_sunset.model.units import counted


def show_leftovers(session: Session, *, drained_too: bool) -> list[str]:
    """Return the nodes to lift. A drained one may be shutting down, so it stays unless asked."""
    due, kept = [], 0
    for node in session.actions.marked_nodes():
        pods = len(still_running(session.actions, node.name, ready=node.ready))
        if not node.cordoned:
            state = "open, and marked as about to go"
        elif pods and not node.handed_over:
            state = f"cordoned by {node.mark}, and runs {counted(pods, 'pod')}"
        else:
            state = f"drained and cordoned by {node.mark}"
        stays = node.cordoned and (node.handed_over or not pods) and not drained_too
        session.say(f"{'keep' if stays else 'lift'}  {node.name}: {state}")
        due += [] if stays else [node.name]
        kept += stays
    if kept:
        session.say(
            "Drained nodes stay cordoned. `kube-sunset apply` with their plan prints the commands "
            "that remove them, and --drained uncordons them too."
        )
    elif not due:
        session.say("No node has a cordon or a taint of kube-sunset's.")
    return due


def lift_leftovers(session: Session, *, drained_too: bool) -> None:
    with only_one(session):
        if not (due := show_leftovers(session, drained_too=drained_too)):
            return
        if session.confirm and not session.confirm(f"Lift {counted(len(due), 'node')}?"):
            raise StoppedError("that was not confirmed; --yes goes on without asking")
        session.check()
        for name in due:
            session.actions.uncordon(name, handed_over=True)
        session.say(f"Lifted {counted(len(due), 'node')}.")
