"""The operations of a program. Each family has one module, with its type rule, meaning, cost, time and spellings."""
