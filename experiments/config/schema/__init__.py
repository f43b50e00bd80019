"""The keys of a config, as pydantic models. `study.StudyConfig` is the top level."""
