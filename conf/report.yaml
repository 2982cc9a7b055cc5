defaults:
  - command
  - _self_

sweep: ???
detector_error: null
detected_eyes: null
true_eyes: null

hydra:
  help:
    header: |
      Compare the jobs of a sweep, finished or not: writes report.html, results.csv and the figures.

      Usage: report.py sweep=DIR [option=value ...]

        sweep=DIR                         the folder of a sweep, of several sweeps, or of one run
        detector_error=0.047              name the method for a detector with this RMS eye error (0.047 is 4.7%),
        detected_eyes=CSV true_eyes=CSV   or measure that error from two eye files
        hydra.run.dir=DIR                 where to write; by default, a new folder in outputs/
