"""Keeps large payloads in an S3-compatible bucket, for either kind of store.

Such a payload still has its row, which holds a *pointer* to an object in place of the data. So the
database alone says what exists, and an object that no row points to is rubbish.

- `choice`: the records of which bucket takes new payloads, and of those that have done so before.
- `uploading`: an object is in the bucket before its pointer is committed.
- `pointers`: reading a payload follows its pointer.
- `sweeping`: objects are deleted after their pointers, and after uploads that were cut short.
- `copying`: what a backup and a migration do about objects.
- `client` talks to the bucket, and `outages` keeps one that is down from holding anything up.
"""
