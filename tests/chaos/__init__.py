"""Kill and stop berth's processes at random while it runs jobs, then check every promise.

Each attempt writes its own start and end into a diary, so what berth says can be held against what
happened. The seed fixes the choices; the moments at which they strike still vary from run to run.

    diary.py     the job, and what it wrote
    stories.py   what users do, and what each feature promises them
    audit.py     the promises that hold for every job
    storm.py     plays the stories on one machine while it strikes
    cluster.py   does so on a head and two machines, with Dask between them
"""
