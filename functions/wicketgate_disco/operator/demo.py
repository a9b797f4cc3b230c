"""This family's part of `wicketgate demo`."""

from wicketgate_cli.demo import Tour

RULES = [{"tools": ["disco_delete_*"], "unless": {"dryRun": [True]}, "action": "ask"}]


def show(tour: Tour) -> None:
    tour.heading("Idira inventory: report what an agent found, and clean up safely (a stand-in tenant)")
    source = {"providerId": "cluster-1", "providerType": "KUBERNETES"}
    found = [{"originId": f"wl-{number}", "name": f"service {number}", **source} for number in range(1, 31)]
    tour.say(f"{tour.call('disco_add_replace_workloads', entities=found)['totalProcessed']} workloads stored")
    tour.say(f"By provider type: {tour.call('disco_summarize')['kinds']['workloads']['byProviderType']}")
    tour.refused("disco_delete_workloads", filter={"providerType": {"eq": "KUBERNETES"}})

    tour.heading('Rules: action = "ask" on disco_delete_* holds a delete until a person approves it')
    tour.approve(tour.refused("disco_delete_workloads", originIds=["wl-1"]))
    deleted = tour.call("disco_delete_workloads", originIds=["wl-1"])["totalDeleted"]
    left = tour.call("disco_query_workloads", filter={"originId": {"contains": "wl-1"}})["totalCount"]
    tour.say(f"{deleted} deleted; {left} others whose originId starts the same are still there")
