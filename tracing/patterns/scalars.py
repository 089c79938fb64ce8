"""The measures that are one number for a run, and so can be a study's metrics."""

#: Unless its name says otherwise, each is of the agents' talk, without the environment's traffic.
MEASURES = {
    "agent_messages": "messages between agents, counting each receiver",
    "agent_bytes": "the size of their content, as JSON",
    "environment_messages": "messages to and from the environment",
    "environment_bytes": "the size of their content, as JSON",
    "messages_per_step": "messages for each step",
    "messages_per_task": "messages for each finished task",
    "messages_per_reward": "messages for each unit of reward",
    "lost_share": "the share of messages that were dropped or went to a departed or crashed agent",
    "conversations": "conversations begun",
    "messages_per_conversation": "messages in each, on average",
    "latency_mean": "steps from an answered conversation's first message to its last arrival",
    "latency_p95": "the latency that 95% of those stay within",
    "unfinished_share": "the share of conversations that did not reach a proper end",
    "variants": "how many different courses conversations took",
    "commonest_variant_share": "the share that took the commonest",
    "density": "the share of ordered pairs of agents that are linked",
    "reciprocity": "the share of messages matched by one going the other way",
    "centralisation": "1 for a star, and 0 where all have as many partners",
    "max_betweenness": "the share of shortest paths through the most central agent",
    "communities": "groups that talk mostly among themselves",
    "modularity": "how much more they do so than by chance",
    "burstiness": "-1 for talk at even intervals, near 0 at random, towards 1 in bursts",
}
