"""The fast path for queries. It gives the same responses as the stock executor, to which it
leaves every resolver and anything unexpected. It uses private parts of Strawberry and graphql-core.
"""
