"""Operations on the upgrades of managed clusters."""

_FIELDS = """
  endpoint upgradePaused recordVersion spec { version availabilityMode image }
  upgrade { state fromVersion toVersion message } status { isReady phase reason checks }
"""
STATE = f"""query ($name: String!) {{ infra_getCluster(name: $name) {{
  {_FIELDS}
  machines {{ edges {{ node {{
    metadata {{ name }} poolName version replaces certificatesExpireAt status {{ checks }}
  }} }} }}
}} }}"""
PAUSE = f"mutation ($name: String!) {{ infra_pauseClusterUpgrade(name: $name) {{ {_FIELDS} }} }}"
RESUME = f"""mutation ($name: String!, $destroy: Boolean) {{
  infra_resumeClusterUpgrade(name: $name, destroyVolumes: $destroy) {{ {_FIELDS} }}
}}"""
