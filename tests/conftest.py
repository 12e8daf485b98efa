from hypothesis import HealthCheck, settings

# Seeded, and with no deadline: the first example waits for the compiler.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
