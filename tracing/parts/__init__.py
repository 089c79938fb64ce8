"""From the records of hosts to the parts of a folder. Hosts do all of it, and the driver stores."""
