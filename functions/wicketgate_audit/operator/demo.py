"""This family's part of `wicketgate demo`."""

from wicketgate_cli.demo import Tour

COMES_LAST = True


def show(tour: Tour) -> None:
    tour.heading("Audit: everything above is on record, under a signed seal")
    tour.stack.run_job("sealer", "seal")
    log = tour.call("vault_admin_audit_logs", limit=3)
    for event in log["events"]:
        tour.say(f"{event['timestamp']}  {event['actorId']}  {event['action']}  {event.get('outcome', '')}")
    tour.say(f"{log['totalEvents']} records; the chains and seals verify: {log['chainValid']}")
