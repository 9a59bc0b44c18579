"""Reading MongoDB's explanations of commands."""

from bson import CodecOptions, DatetimeConversion

from adapters.mongo.lists.counts import COUNT_VERSIONS

ANY_DATE = CodecOptions(datetime_conversion=DatetimeConversion.DATETIME_AUTO)
_NESTING = {
    *("stages", "$cursor", "$unionWith", "pipeline"),
    *("queryPlanner", "winningPlan", "queryPlan", "inputStage", "inputStages"),
}


async def explanation(database, command, verbosity="executionStats"):
    return await database.command("explain", command, verbosity=verbosity, codec_options=ANY_DATE)


def parts_of(explained):
    """The stages of an explanation and of the plans that won, however deep they lie."""
    parts = [explained]
    for part in parts:
        for name in _NESTING & part.keys():
            parts += part[name] if isinstance(part[name], list) else [part[name]]
    return parts


def scans_of(explained):
    """One for each time that a collection of records is read."""
    return [
        part
        for part in parts_of(explained)
        if "queryPlanner" in part and not part["queryPlanner"]["namespace"].endswith(COUNT_VERSIONS)
    ]


def examined(explained, what):
    """By each scan of records."""
    scans = (scan for each in explained for scan in scans_of(each))
    return [scan["executionStats"][f"total{what}Examined"] for scan in scans]
