"""This family's part of `wicketgate demo`."""

from wicketgate_cli.demo import Tour


def show(tour: Tour) -> None:
    tour.heading("Entra: which first-party applications hold a scope? (invented data)")
    found = tour.call("search_entra_applications", scope="https://graph.microsoft.com/User.Read", limit=3)
    tour.say(f"{found['totalMatches']} applications: {', '.join(app['name'] for app in found['applications'])}")
    summary = tour.call("compare_entrascopes_scope_history")["summary"]
    tour.say(f"The latest revision added {summary['totalAdded']} scopes and removed {summary['totalRemoved']}.")
    tour.refused("search_entra_applications", scopes="User.Read")
