"""Several hosts in one process."""

import pickle

import cloudpickle

from comity.actors.runtime.clock import Clock, play_steps
from comity.actors.runtime.host import control
from comity.actors.runtime.host.host import Host
from comity.actors.runtime.placement.local import LocalDeployment


class SplitDeployment(LocalDeployment):
    def __init__(self, rules, count):
        self.all = [Host(rules, number, []) for number in range(count)]
        self.host = self.all[0]
        self.hosts, self.placed, self.clock = list(range(count)), 0, Clock(self)

    def play(self, due, time, last, seconds):
        def exchange(step, round, moment, turns, *limits):
            return [self.all[n].turn(step, round, moment, turns[n], *limits) for n in turns]

        return play_steps(due, time, last, seconds, exchange, self.all[0].rules.ranged)

    def place(self, names, places):
        self.placed += len(names)
        return [n % len(self.all) for n in range(self.placed - len(names), self.placed)]

    def collect(self, stored):
        return [control.collect(host, stored) for host in self.all]

    def call(self, function, arguments):
        return [
            function(self.all[n], *pickle.loads(cloudpickle.dumps(given)))
            for n, given in arguments.items()
        ]
