"""A typical read for each family."""

WEEK = {"startUtc": "2027-03-01T00:00:00Z", "endUtc": "2027-03-08T00:00:00Z"}
FIRST_CALLS = {
    "entra": ("search_entra_applications", {"foci": True}),
    "disco": ("disco_query_workloads", {}),
    "vault": ("vault_search", {}),
    "calendar": ("calendar_read", {"calendarId": "team", **WEEK}),
    "audit": ("vault_admin_audit_logs", {"limit": 5}),
}
