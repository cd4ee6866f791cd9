"""`support`: the releases under which a model or a project works."""
