def advise(job, results):
    return results
