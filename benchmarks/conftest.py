from wicketgate_cli.local.aws_clients import go_offline

go_offline()
